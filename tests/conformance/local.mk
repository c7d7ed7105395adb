check_PROGRAMS += tests/conformance/conformance
tests_conformance_conformance_SOURCES = \
	tests/conformance/allocators.c \
	tests/conformance/channels.c \
	tests/conformance/datagrams.c \
	tests/conformance/dialling.c \
	tests/conformance/dmabuf.c \
	tests/conformance/domains.c \
	tests/conformance/ece.c \
	tests/conformance/errors.c \
	tests/conformance/events.c \
	tests/conformance/files.c \
	tests/conformance/freeing.c \
	tests/conformance/habits.c \
	tests/conformance/implicit.c \
	tests/conformance/iova.c \
	tests/conformance/lifetime.c \
	tests/conformance/main.c \
	tests/conformance/memory.c \
	tests/conformance/multicast.c \
	tests/conformance/namespaces.c \
	tests/conformance/odp.c \
	tests/conformance/older.c \
	tests/conformance/opcodes.c \
	tests/conformance/order.c \
	tests/conformance/polling.c \
	tests/conformance/posting.c \
	tests/conformance/queries.c \
	tests/conformance/quotas.c \
	tests/conformance/requests.c \
	tests/conformance/rereg.c \
	tests/conformance/resize.c \
	tests/conformance/srq.c \
	tests/conformance/staging.c \
	tests/conformance/states.c \
	tests/conformance/target.c tests/conformance/target.h \
	tests/conformance/threads.c \
	tests/conformance/timestamps.c \
	tests/conformance/windows.c \
	tests/conformance/suite.h
tests_conformance_conformance_LDADD = $(test_libs)

TESTS += tests/conformance/conformance tests/conformance/bare.sh tests/conformance/habits.sh
EXTRA_DIST += tests/conformance/bare.sh tests/conformance/habits.sh
THREAD_TESTS += tests/conformance/conformance
