noinst_LTLIBRARIES += daemon/device/libtransition.la
daemon_device_libtransition_la_SOURCES = daemon/device/transition.c daemon/device/transition.h

# The supervisor's half. Whoever links it also links liblink.la and libproto.la.
noinst_LTLIBRARIES += daemon/supervisor/libfabric.la
daemon_supervisor_libfabric_la_SOURCES = daemon/supervisor/fabric.c daemon/supervisor/fabric.h
daemon_supervisor_libfabric_la_CPPFLAGS = $(AM_CPPFLAGS) $(LIBEVENT_CFLAGS)
daemon_supervisor_libfabric_la_LIBADD = $(LIBEVENT_LIBS)
