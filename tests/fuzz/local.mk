# Each target's main() is replay.c, unless it is linked with libFuzzer: see `./dev fuzz`.
check_LTLIBRARIES += tests/fuzz/libfuzz.la
tests_fuzz_libfuzz_la_SOURCES = tests/fuzz/entry.c tests/fuzz/fuzz.h tests/fuzz/replay.c
noinst_HEADERS += tests/fuzz/meaning.h
fuzz_libs = tests/fuzz/libfuzz.la tests/harness/libscratch.la

fuzz_targets = tests/fuzz/config tests/fuzz/document tests/fuzz/fabric tests/fuzz/frames \
	tests/fuzz/lines tests/fuzz/rings
check_PROGRAMS += $(fuzz_targets)
TESTS += $(fuzz_targets)
EXTRA_DIST += tests/fuzz/run tests/fuzz/config.dict tests/fuzz/document.dict

# In LDFLAGS itself, -fsanitize=fuzzer would break a rerun of configure.
fuzzers: $(BUILT_SOURCES)
	$(MAKE) $(AM_MAKEFLAGS) $(fuzz_targets) LDFLAGS='$(LDFLAGS) $(FUZZ_LDFLAGS)'
.PHONY: fuzzers

tests_fuzz_config_LDADD = daemon/supervisor/libpolicy.la proto/libproto.la $(fuzz_libs)

tests_fuzz_document_CPPFLAGS = $(AM_CPPFLAGS) $(JSON_C_CFLAGS) \
	-DDOCUMENT_CASES='"$(abs_top_srcdir)/tests/document/cases.tsv"'
tests_fuzz_document_LDADD = daemon/supervisor/libpolicy.la proto/libproto.la $(fuzz_libs)

tests_fuzz_fabric_CPPFLAGS = $(AM_CPPFLAGS) $(LIBEVENT_CFLAGS)
tests_fuzz_fabric_LDADD = daemon/supervisor/libfabric.la proto/liblink.la proto/libproto.la \
	$(fuzz_libs)

check_LTLIBRARIES += tests/fuzz/libvisit.la
tests_fuzz_libvisit_la_SOURCES = \
	daemon/worker/confine/hole_guard.c \
	tests/fuzz/checks.c \
	tests/fuzz/host.c tests/fuzz/host.h \
	tests/fuzz/input.h \
	tests/fuzz/visit.c tests/fuzz/visit.h \
	tests/fuzz/worker.c
tests_fuzz_libvisit_la_CFLAGS = $(test_cflags) $(LIBEVENT_CFLAGS)

# The worker's own objects, less what worker.c stands in for.
fuzzed_worker = $(filter-out %-main.$(OBJEXT),$(daemon_verbsd_worker_OBJECTS))
visit_libs = tests/fuzz/libvisit.la $(fuzzed_worker) tests/harness/libraw.la $(fuzz_libs) \
	daemon/supervisor/libfabric.la daemon/supervisor/libpolicy.la \
	$(filter-out %/libconfine.la,$(daemon_verbsd_worker_LDADD))

tests_fuzz_frames_SOURCES = \
	tests/fuzz/edit.c tests/fuzz/edit.h \
	tests/fuzz/frames.c \
	tests/fuzz/known.c tests/fuzz/known.h \
	tests/system/sample.c
tests_fuzz_frames_CFLAGS = $(test_cflags)
tests_fuzz_frames_LDADD = $(visit_libs)
tests_fuzz_frames_DEPENDENCIES = $(filter-out -%,$(tests_fuzz_frames_LDADD))

tests_fuzz_lines_CFLAGS = $(test_cflags)
tests_fuzz_lines_LDADD = $(visit_libs)
tests_fuzz_lines_DEPENDENCIES = $(filter-out -%,$(tests_fuzz_lines_LDADD))

tests_fuzz_rings_SOURCES = \
	tests/fuzz/account.c tests/fuzz/account.h \
	tests/fuzz/post.c tests/fuzz/post.h \
	tests/fuzz/rig.c tests/fuzz/rig.h \
	tests/fuzz/rings.c
tests_fuzz_rings_CFLAGS = $(test_cflags)
tests_fuzz_rings_LDADD = $(visit_libs)
tests_fuzz_rings_DEPENDENCIES = $(filter-out -%,$(tests_fuzz_rings_LDADD))
