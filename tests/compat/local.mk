# What each release promised, against today's code.
check_PROGRAMS += tests/compat/tour
tests_compat_tour_LDFLAGS = $(test_ldflags)
tests_compat_tour_LDADD = lib/libverbsd.la

TESTS += tests/compat/check.py
EXTRA_DIST += \
	tests/compat/1.0.0 \
	tests/compat/abi.py \
	tests/compat/build.py \
	tests/compat/check.py \
	tests/compat/facts.py \
	tests/compat/record.py \
	tests/compat/replay.py \
	tests/compat/scene.py \
	tests/compat/upgrade.py \
	tests/compat/wire.py

baseline: all
	$(MAKE) $(AM_MAKEFLAGS) tests/compat/tour$(EXEEXT)
	$(AM_TESTS_ENVIRONMENT) $(srcdir)/tests/compat/record.py $(VERSION)

.PHONY: baseline
