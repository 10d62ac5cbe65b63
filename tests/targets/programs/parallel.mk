# Run in an empty folder. The second make must find everything up to date.
PARTS := 1.part 2.part 3.part 4.part 5.part 6.part

report: whole
	$(MAKE) -q -f $(MAKEFILE_LIST) whole
	wc -l <whole

whole: $(PARTS)
	cat $^ >$@

%.part:
	seq $* >$@
