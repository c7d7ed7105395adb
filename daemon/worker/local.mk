pkglibexec_PROGRAMS += daemon/verbsd-worker
daemon_verbsd_worker_SOURCES = \
	daemon/worker/ah.c \
	daemon/worker/allocator.c daemon/worker/allocator.h \
	daemon/worker/buffer.c daemon/worker/buffer.h \
	daemon/worker/call.c daemon/worker/call.h \
	daemon/worker/catalog.c daemon/worker/catalog.h \
	daemon/worker/channel.c \
	daemon/worker/checkup.c daemon/worker/checkup.h \
	daemon/worker/context.c daemon/worker/context.h \
	daemon/worker/cpus.c daemon/worker/cpus.h \
	daemon/worker/cq.c daemon/worker/cq.h \
	daemon/worker/cq_ring.c \
	daemon/worker/detach.c \
	daemon/worker/domain.c daemon/worker/domain.h \
	daemon/worker/event.c daemon/worker/event.h \
	daemon/worker/farewell.c daemon/worker/farewell.h \
	daemon/worker/fault.c daemon/worker/fault.h \
	daemon/worker/furnish.c \
	daemon/worker/handle.c daemon/worker/handle.h \
	daemon/worker/held.h \
	daemon/worker/intake.c daemon/worker/intake.h \
	daemon/worker/inventory.c daemon/worker/inventory.h \
	daemon/worker/kept.c \
	daemon/worker/keys.c daemon/worker/keys.h \
	daemon/worker/legacy.c daemon/worker/legacy.h \
	daemon/worker/link.c daemon/worker/link.h \
	daemon/worker/loan.c daemon/worker/loan.h \
	daemon/worker/loss.c daemon/worker/loss.h \
	daemon/worker/main.c \
	daemon/worker/memento.c daemon/worker/memento.h \
	daemon/worker/modify.c \
	daemon/worker/mr.c daemon/worker/mr.h \
	daemon/worker/name.c daemon/worker/name.h \
	daemon/worker/object.c daemon/worker/object.h \
	daemon/worker/odp.c daemon/worker/odp.h \
	daemon/worker/pace.c daemon/worker/pace.h \
	daemon/worker/path.c daemon/worker/path.h \
	daemon/worker/policy.c daemon/worker/policy.h \
	daemon/worker/port.c daemon/worker/port.h \
	daemon/worker/post.c daemon/worker/post.h \
	daemon/worker/qp.c daemon/worker/qp.h \
	daemon/worker/queue.c daemon/worker/queue.h \
	daemon/worker/rate.c daemon/worker/rate.h \
	daemon/worker/reach.c daemon/worker/reach.h \
	daemon/worker/receipt.c daemon/worker/receipt.h \
	daemon/worker/refusal.c daemon/worker/refusal.h \
	daemon/worker/remains.c daemon/worker/remains.h \
	daemon/worker/retire.c \
	daemon/worker/server.c daemon/worker/server.h \
	daemon/worker/session.c daemon/worker/session.h \
	daemon/worker/shared.c daemon/worker/shared.h \
	daemon/worker/srq.c \
	daemon/worker/throttle.c daemon/worker/throttle.h \
	daemon/worker/view.c daemon/worker/view.h
daemon_verbsd_worker_CFLAGS = $(AM_CFLAGS) $(LIBEVENT_CFLAGS)
daemon_verbsd_worker_LDADD = \
	daemon/worker/libconfine.la \
	daemon/device/libdevice.la \
	daemon/device/soft/libsoft.la \
	daemon/device/libtransition.la \
	proto/liblink.la \
	proto/libproto.la \
	$(LIBEVENT_LIBS)
