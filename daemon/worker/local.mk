pkglibexec_PROGRAMS += daemon/verbsd-worker
daemon_verbsd_worker_SOURCES = \
	daemon/worker/loop.c daemon/worker/loop.h \
	daemon/worker/main.c \
	daemon/worker/orders.c daemon/worker/orders.h \
	daemon/worker/requests.c daemon/worker/requests.h \
	daemon/worker/cm/channel.c daemon/worker/cm/channel.h \
	daemon/worker/cm/connection.c daemon/worker/cm/connection.h \
	daemon/worker/cm/delivery.c daemon/worker/cm/delivery.h \
	daemon/worker/cm/group.c daemon/worker/cm/group.h \
	daemon/worker/cm/id.c daemon/worker/cm/id.h \
	daemon/worker/cm/intake.c daemon/worker/cm/intake.h \
	daemon/worker/cm/keep.c daemon/worker/cm/keep.h \
	daemon/worker/cm/screen.c daemon/worker/cm/screen.h \
	daemon/worker/cm/setup.c daemon/worker/cm/setup.h \
	daemon/worker/core/baton.c daemon/worker/core/baton.h \
	daemon/worker/core/end.c daemon/worker/core/end.h \
	daemon/worker/core/fd_reserve.c daemon/worker/core/fd_reserve.h \
	daemon/worker/core/link.c daemon/worker/core/link.h \
	daemon/worker/core/receipt.c daemon/worker/core/receipt.h \
	daemon/worker/core/refusal.c daemon/worker/core/refusal.h \
	daemon/worker/core/shared.c daemon/worker/core/shared.h \
	daemon/worker/datapath/binding.c daemon/worker/datapath/binding.h \
	daemon/worker/datapath/command.c daemon/worker/datapath/command.h \
	daemon/worker/datapath/cq.c daemon/worker/datapath/cq.h \
	daemon/worker/datapath/decoy.c daemon/worker/datapath/decoy.h \
	daemon/worker/datapath/intake.c daemon/worker/datapath/intake.h \
	daemon/worker/datapath/mute.h \
	daemon/worker/datapath/poller.c daemon/worker/datapath/poller.h \
	daemon/worker/datapath/post.c daemon/worker/datapath/post.h \
	daemon/worker/datapath/qp.c daemon/worker/datapath/qp.h \
	daemon/worker/datapath/queue.c daemon/worker/datapath/queue.h \
	daemon/worker/datapath/retire.c daemon/worker/datapath/retire.h \
	daemon/worker/datapath/solicited.c daemon/worker/datapath/solicited.h \
	daemon/worker/datapath/throttle.c daemon/worker/datapath/throttle.h \
	daemon/worker/datapath/timestamp.c daemon/worker/datapath/timestamp.h \
	daemon/worker/datapath/window.c daemon/worker/datapath/window.h \
	daemon/worker/held/attach.c daemon/worker/held/attach.h \
	daemon/worker/held/detach.c daemon/worker/held/detach.h \
	daemon/worker/held/document.c daemon/worker/held/document.h \
	daemon/worker/held/held.c daemon/worker/held/held.h \
	daemon/worker/held/name.c daemon/worker/held/name.h \
	daemon/worker/held/queues.c daemon/worker/held/queues.h \
	daemon/worker/memory/buffer.c daemon/worker/memory/buffer.h \
	daemon/worker/memory/bus_error.c daemon/worker/memory/bus_error.h \
	daemon/worker/memory/freed_buffer.c daemon/worker/memory/freed_buffer.h \
	daemon/worker/memory/opener.c daemon/worker/memory/opener.h \
	daemon/worker/memory/segment.c daemon/worker/memory/segment.h \
	daemon/worker/policy/cm_quota.c daemon/worker/policy/cm_quota.h \
	daemon/worker/policy/cpus.c daemon/worker/policy/cpus.h \
	daemon/worker/policy/firewall.c daemon/worker/policy/firewall.h \
	daemon/worker/policy/policy.c daemon/worker/policy/policy.h \
	daemon/worker/policy/ports.c daemon/worker/policy/ports.h \
	daemon/worker/policy/rate.c daemon/worker/policy/rate.h \
	daemon/worker/policy/view.c daemon/worker/policy/view.h \
	daemon/worker/session/call.c daemon/worker/session/call.h \
	daemon/worker/session/context.c daemon/worker/session/context.h \
	daemon/worker/session/handle.c daemon/worker/session/handle.h \
	daemon/worker/session/keys.c daemon/worker/session/keys.h \
	daemon/worker/session/object.c daemon/worker/session/object.h \
	daemon/worker/session/object_lock.c daemon/worker/session/object_lock.h \
	daemon/worker/session/outbox.c daemon/worker/session/outbox.h \
	daemon/worker/session/pipe.c daemon/worker/session/pipe.h \
	daemon/worker/session/report.c daemon/worker/session/report.h \
	daemon/worker/session/session.h \
	daemon/worker/verbs/ah.c daemon/worker/verbs/ah.h \
	daemon/worker/verbs/aim.c daemon/worker/verbs/aim.h \
	daemon/worker/verbs/catalog.c daemon/worker/verbs/catalog.h \
	daemon/worker/verbs/context.c daemon/worker/verbs/context.h \
	daemon/worker/verbs/cq.c daemon/worker/verbs/cq.h \
	daemon/worker/verbs/device_loss.c daemon/worker/verbs/device_loss.h \
	daemon/worker/verbs/dmabuf.c daemon/worker/verbs/dmabuf.h \
	daemon/worker/verbs/domain.c daemon/worker/verbs/domain.h \
	daemon/worker/verbs/ece.c daemon/worker/verbs/ece.h \
	daemon/worker/verbs/event.c daemon/worker/verbs/event.h \
	daemon/worker/verbs/host.c daemon/worker/verbs/host.h \
	daemon/worker/verbs/mr.c daemon/worker/verbs/mr.h \
	daemon/worker/verbs/mr_change.c daemon/worker/verbs/mr_change.h \
	daemon/worker/verbs/multicast.c daemon/worker/verbs/multicast.h \
	daemon/worker/verbs/mw.c daemon/worker/verbs/mw.h \
	daemon/worker/verbs/odp.c daemon/worker/verbs/odp.h \
	daemon/worker/verbs/path.c daemon/worker/verbs/path.h \
	daemon/worker/verbs/port.c daemon/worker/verbs/port.h \
	daemon/worker/verbs/qp.c daemon/worker/verbs/qp.h \
	daemon/worker/verbs/qp_modify.c daemon/worker/verbs/qp_modify.h \
	daemon/worker/verbs/srq.c daemon/worker/verbs/srq.h \
	daemon/worker/verbs/sysfs.c daemon/worker/verbs/sysfs.h \
	daemon/worker/verbs/withdrawal.c daemon/worker/verbs/withdrawal.h
daemon_verbsd_worker_CFLAGS = $(AM_CFLAGS) $(LIBEVENT_CFLAGS)
daemon_verbsd_worker_LDADD = \
	daemon/worker/libconfine.la \
	daemon/device/libdevice.la \
	daemon/device/soft/libsoft.la \
	daemon/device/libtransition.la \
	proto/liblink.la \
	proto/libproto.la \
	$(LIBEVENT_LIBS)
