# A library, so that the tests confine themselves with the very same code.
noinst_LTLIBRARIES += daemon/worker/libconfine.la
daemon_worker_libconfine_la_SOURCES = \
	daemon/worker/confine/confine.c daemon/worker/confine/confine.h \
	daemon/worker/confine/calls.c daemon/worker/confine/calls.h \
	daemon/worker/confine/files.c daemon/worker/confine/files.h \
	daemon/worker/confine/hole_guard.c daemon/worker/confine/hole_guard.h \
	daemon/worker/confine/late_devices.c daemon/worker/confine/late_devices.h
daemon_worker_libconfine_la_CFLAGS = $(AM_CFLAGS) $(SECCOMP_CFLAGS)
daemon_worker_libconfine_la_LIBADD = $(IBVERBS_LIBS)

confine_rules = daemon/worker/confine/rules.c daemon/worker/confine/rules.h

# A cross build cannot run the filter's compiler, so there each worker compiles its own.
if CROSS_COMPILING
daemon_worker_libconfine_la_SOURCES += $(confine_rules)
daemon_worker_libconfine_la_CFLAGS += -DCONFINE_AT_RUN_TIME
daemon_worker_libconfine_la_LIBADD += $(SECCOMP_LIBS)
else
nodist_daemon_worker_libconfine_la_SOURCES = daemon/worker/confine/program.c
CLEANFILES += daemon/worker/confine/program.c

noinst_PROGRAMS += daemon/worker/confine/compile
daemon_worker_confine_compile_SOURCES = daemon/worker/confine/compile.c $(confine_rules)
daemon_worker_confine_compile_CFLAGS = $(AM_CFLAGS) $(SECCOMP_CFLAGS)
daemon_worker_confine_compile_LDADD = $(SECCOMP_LIBS)

daemon/worker/confine/program.c: daemon/worker/confine/compile$(EXEEXT)
	$(AM_V_GEN)daemon/worker/confine/compile$(EXEEXT) >$@.tmp && mv $@.tmp $@
endif
