# The fuzzer compiles the archive code in, so as to see inside it.

$(BUILD)/tests/fuzz/fuzz_bundle: DRIVER_LIBS += -larchive -lz
