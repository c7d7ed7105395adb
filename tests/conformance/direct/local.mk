# The conformance tests again, with libibverbs in the place of libverbsd.
check_PROGRAMS += tests/conformance/direct/conformance
tests_conformance_direct_conformance_SOURCES = \
	tests/conformance/direct/direct.h \
	tests/conformance/direct/endpoint.c \
	tests/conformance/direct/lacks.h \
	tests/conformance/direct/memory.c \
	tests/conformance/direct/queues.c \
	tests/conformance/direct/session.c \
	tests/conformance/direct/strictness.c
nodist_tests_conformance_direct_conformance_SOURCES = tests/conformance/direct/lacks.c
tests_conformance_direct_conformance_LDADD = $(tests_conformance_conformance_OBJECTS) \
	$(filter-out lib/libverbsd.la,$(test_libs))
tests_conformance_direct_conformance_DEPENDENCIES = $(tests_conformance_conformance_OBJECTS) \
	$(filter %.la,$(harness_libs))

CLEANFILES += tests/conformance/direct/lacks.c
tests/conformance/direct/lacks.c: lib/libverbsd.sym
	$(AM_V_GEN)$(MKDIR_P) $(@D) && { echo '#include "tests/conformance/direct/lacks.h"'; \
		grep -o 'vb_[a-z0-9_]*;' $< | sed 's/\(.*\);/LACKS(\1)/'; } >$@
