module jostle.test/targets

go 1.19
