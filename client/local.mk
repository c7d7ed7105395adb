bin_PROGRAMS += client/verbsctl
client_verbsctl_SOURCES = \
	client/addresses.c \
	client/core/account.c client/core/account.h \
	client/core/command.c client/core/command.h \
	client/core/describe.c client/core/describe.h \
	client/core/json_output.c client/core/json_output.h \
	client/core/locate.c client/core/locate.h \
	client/core/table.c client/core/table.h \
	client/core/words.c client/core/words.h \
	client/devices.c \
	client/doctor/doctor.c \
	client/doctor/host.c client/doctor/host.h \
	client/doctor/report.c client/doctor/report.h \
	client/fault.c \
	client/main.c \
	client/metrics.c \
	client/ping/by_address.c client/ping/by_address.h \
	client/ping/ping.c \
	client/ping/probe.c client/ping/probe.h \
	client/ping/rendezvous.c client/ping/rendezvous.h \
	client/provision.c \
	client/refusals.c \
	client/reload.c \
	client/revoke.c \
	client/run/private.c client/run/private.h \
	client/run/program.c client/run/program.h \
	client/run/run.c \
	client/run/witness.c client/run/witness.h \
	client/selftest/compare.c client/selftest/compare.h \
	client/selftest/report.c client/selftest/report.h \
	client/selftest/scrub.c client/selftest/scrub.h \
	client/selftest/selftest.c \
	client/selftest/suite.c client/selftest/suite.h \
	client/selftest/survey.c client/selftest/survey.h \
	client/selftest/task.c client/selftest/task.h \
	client/sessions.c \
	client/show.c \
	client/tenants.c \
	client/top/sample.c client/top/sample.h \
	client/top/screen.c client/top/screen.h \
	client/top/top.c
client_verbsctl_CPPFLAGS = $(AM_CPPFLAGS) $(JSON_C_CFLAGS) $(SMARTCOLS_CFLAGS) \
	-DSBINDIR='"$(sbindir)"' -DPKGLIBDIR='"$(pkglibdir)"' -DPKGLIBEXECDIR='"$(pkglibexecdir)"'
client_verbsctl_LDADD = lib/libverbsd.la base/libbase.la $(JSON_C_LIBS) $(SMARTCOLS_LIBS)

# Bash looks for a file that is named as the command is.
bashcompletiondir = $(datadir)/bash-completion/completions
dist_bashcompletion_DATA = client/completion/verbsctl
