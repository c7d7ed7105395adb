# The supervisor's half. Whoever links it also links liblink.la and libproto.la.
noinst_LTLIBRARIES += daemon/supervisor/libfabric.la
daemon_supervisor_libfabric_la_SOURCES = \
	daemon/supervisor/soft/directory.c daemon/supervisor/soft/directory.h \
	daemon/supervisor/soft/fabric.c daemon/supervisor/soft/fabric.h
daemon_supervisor_libfabric_la_CPPFLAGS = $(AM_CPPFLAGS) $(LIBEVENT_CFLAGS)
daemon_supervisor_libfabric_la_LIBADD = $(LIBEVENT_LIBS)

# Whoever links it also links libtransition.la, liblink.la and libproto.la.
noinst_LTLIBRARIES += daemon/device/soft/libsoft.la
daemon_device_soft_libsoft_la_SOURCES = \
	daemon/device/soft/address.c daemon/device/soft/address.h \
	daemon/device/soft/binding.c daemon/device/soft/binding.h \
	daemon/device/soft/block.c daemon/device/soft/block.h \
	daemon/device/soft/circuit.c daemon/device/soft/circuit.h \
	daemon/device/soft/cm.c daemon/device/soft/cm.h \
	daemon/device/soft/cm_packet.h \
	daemon/device/soft/cm_route.c daemon/device/soft/cm_route.h \
	daemon/device/soft/connection.c daemon/device/soft/connection.h \
	daemon/device/soft/command.c daemon/device/soft/command.h \
	daemon/device/soft/context.h \
	daemon/device/soft/cq.c daemon/device/soft/cq.h \
	daemon/device/soft/domain.c daemon/device/soft/domain.h \
	daemon/device/soft/engine.c daemon/device/soft/engine.h \
	daemon/device/soft/event.c daemon/device/soft/event.h \
	daemon/device/soft/group.c daemon/device/soft/group.h \
	daemon/device/soft/identifier.c daemon/device/soft/identifier.h \
	daemon/device/soft/injection.c daemon/device/soft/injection.h \
	daemon/device/soft/line.c daemon/device/soft/line.h \
	daemon/device/soft/membership.c daemon/device/soft/membership.h \
	daemon/device/soft/mr.c daemon/device/soft/mr.h \
	daemon/device/soft/mw.c daemon/device/soft/mw.h \
	daemon/device/soft/packet.h \
	daemon/device/soft/payload.c daemon/device/soft/payload.h \
	daemon/device/soft/qp.h \
	daemon/device/soft/qp_verbs.c daemon/device/soft/qp_verbs.h \
	daemon/device/soft/queue.h \
	daemon/device/soft/receive.c daemon/device/soft/receive.h \
	daemon/device/soft/requester.c daemon/device/soft/requester.h \
	daemon/device/soft/responder.c daemon/device/soft/responder.h \
	daemon/device/soft/roster.c daemon/device/soft/roster.h \
	daemon/device/soft/soft.c daemon/device/soft/soft.h
