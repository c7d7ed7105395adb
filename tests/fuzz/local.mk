# Each target's main() is replay.c, unless LDFLAGS has -fsanitize=fuzzer: see `./dev fuzz`.
check_LTLIBRARIES += tests/fuzz/libfuzz.la
tests_fuzz_libfuzz_la_SOURCES = tests/fuzz/entry.c tests/fuzz/fuzz.h tests/fuzz/replay.c
noinst_HEADERS += tests/fuzz/meaning.h
fuzz_libs = tests/fuzz/libfuzz.la tests/harness/libscratch.la

fuzz_targets = tests/fuzz/config tests/fuzz/document
check_PROGRAMS += $(fuzz_targets)
TESTS += $(fuzz_targets)
EXTRA_DIST += tests/fuzz/run tests/fuzz/config.dict tests/fuzz/document.dict

fuzzers: $(BUILT_SOURCES)
	$(MAKE) $(AM_MAKEFLAGS) $(fuzz_targets)
.PHONY: fuzzers

tests_fuzz_config_LDADD = daemon/supervisor/libpolicy.la proto/libproto.la $(fuzz_libs)

tests_fuzz_document_CPPFLAGS = $(AM_CPPFLAGS) $(JSON_C_CFLAGS) \
	-DDOCUMENT_CASES='"$(abs_top_srcdir)/tests/document/cases.tsv"'
tests_fuzz_document_LDADD = daemon/supervisor/libpolicy.la proto/libproto.la $(fuzz_libs)
