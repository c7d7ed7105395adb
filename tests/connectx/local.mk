# The model ConnectX. With -rpath, libtool makes a shared object of what is never installed.
check_LTLIBRARIES += tests/connectx/connectx.la
tests_connectx_connectx_la_SOURCES = \
	tests/connectx/clock.c tests/connectx/clock.h \
	tests/connectx/command.c tests/connectx/command.h \
	tests/connectx/context.c tests/connectx/context.h \
	tests/connectx/cq.c tests/connectx/cq.h \
	tests/connectx/doorbell.c tests/connectx/doorbell.h \
	tests/connectx/engine.c tests/connectx/engine.h \
	tests/connectx/event.c tests/connectx/event.h \
	tests/connectx/fabric.c tests/connectx/fabric.h \
	tests/connectx/firmware.c tests/connectx/firmware.h \
	tests/connectx/grh.c tests/connectx/grh.h \
	tests/connectx/host.c tests/connectx/host.h \
	tests/connectx/key.c tests/connectx/key.h \
	tests/connectx/port.c tests/connectx/port.h \
	tests/connectx/qp.c tests/connectx/qp.h \
	tests/connectx/requester.c tests/connectx/requester.h \
	tests/connectx/responder.c tests/connectx/responder.h \
	tests/connectx/scatter.c tests/connectx/scatter.h \
	tests/connectx/srq.c tests/connectx/srq.h \
	tests/connectx/states.c tests/connectx/states.h \
	tests/connectx/wqe.c tests/connectx/wqe.h \
	tests/connectx/interpose.c tests/connectx/packet.h tests/connectx/queue.h
tests_connectx_connectx_la_CFLAGS = $(test_cflags) -fvisibility=hidden
tests_connectx_connectx_la_LDFLAGS = -module -shared -avoid-version -rpath /nowhere

connectx_tests = tests/connectx/direct.sh tests/connectx/infiniband-conda.sh \
	tests/connectx/infiniband-debian.sh tests/connectx/planted.sh tests/connectx/programs.sh \
	tests/connectx/roce-conda.sh tests/connectx/roce-debian.sh
TESTS += $(connectx_tests)
EXTRA_DIST += $(connectx_tests) tests/connectx/run.sh tests/connectx/with-connectx

TESTS += tests/connectx/families.sh
EXTRA_DIST += tests/connectx/families.sh

# The daemon again, with a fault in its worker. verbsd runs the worker beside it.
check_PROGRAMS += tests/connectx/planted tests/connectx/verbsd tests/connectx/verbsd-worker
tests_connectx_planted_SOURCES = tests/connectx/planted.c
tests_connectx_planted_LDADD = $(test_libs)

tests_connectx_verbsd_SOURCES =
tests_connectx_verbsd_LDADD = $(daemon_verbsd_OBJECTS) $(daemon_verbsd_LDADD)
tests_connectx_verbsd_DEPENDENCIES = $(daemon_verbsd_OBJECTS) $(daemon_verbsd_DEPENDENCIES)

tests_connectx_verbsd_worker_SOURCES = tests/connectx/lax_worker.c
tests_connectx_verbsd_worker_CFLAGS = $(test_cflags) $(LIBEVENT_CFLAGS)
tests_connectx_verbsd_worker_LDFLAGS = $(daemon_verbsd_worker_LDFLAGS)
tests_connectx_verbsd_worker_LDADD = \
	$(filter-out %-post.o,$(daemon_verbsd_worker_OBJECTS)) $(daemon_verbsd_worker_LDADD)
tests_connectx_verbsd_worker_DEPENDENCIES = \
	$(daemon_verbsd_worker_OBJECTS) $(daemon_verbsd_worker_DEPENDENCIES)
