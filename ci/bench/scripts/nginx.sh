#!/bin/sh
# Two clients fetch a page five times each from two workers. Usage: nginx.sh PORT
set -eu
folder=$(mktemp -d)
cat >"$folder/nginx.conf" <<END
daemon off; worker_processes 2; pid nginx.pid; events {}
http {
    access_log access.log;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
    uwsgi_temp_path .; scgi_temp_path .;
    server { listen 127.0.0.1:$1; return 200 hello; }
}
END
nginx -p "$folder" -c nginx.conf -e error.log &
server=$!
until test -s "$folder/nginx.pid"; do sleep 0.01; done
pages=$(curl -q --noproxy '*' -sf --parallel --parallel-immediate --parallel-max 2 \
    "http://127.0.0.1:$1/[1-10]")
kill $server
wait $server
rm -r "$folder"
test ${#pages} = 50
