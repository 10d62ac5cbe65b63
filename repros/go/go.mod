module jostle.test/repros

go 1.19
