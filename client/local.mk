bin_PROGRAMS += client/verbsctl
client_verbsctl_SOURCES = \
	client/command.h \
	client/devices.c \
	client/main.c \
	client/measure.c client/measure.h \
	client/output.c client/output.h \
	client/ping.c \
	client/probe.c client/probe.h \
	client/rendezvous.c client/rendezvous.h \
	client/sessions.c \
	client/tenants.c
client_verbsctl_CPPFLAGS = $(AM_CPPFLAGS) $(JSON_C_CFLAGS) $(SMARTCOLS_CFLAGS)
client_verbsctl_LDADD = lib/libverbsd.la base/libbase.la $(JSON_C_LIBS) $(SMARTCOLS_LIBS)
