#!/bin/sh
# Packs a small repository with several threads.
set -e
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"
export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_SYSTEM=/dev/null
git init -q .
for size in 1000 2000 3000; do
    seq "$size" >numbers
    git add numbers
    git -c user.name=test -c user.email=test@example.com commit -qm "$size"
done
git -c pack.threads=4 gc -q
git fsck
echo "$(git rev-list --count HEAD) $(git count-objects | cut -d ' ' -f 1)"
