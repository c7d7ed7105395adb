pkginclude_HEADERS += lib/verbsd/admin.h lib/verbsd/dma.h lib/verbsd/tenant.h lib/verbsd/verbsd.h
pkgconfig_DATA = lib/verbsd.pc
EXTRA_DIST += lib/libverbsd.sym

lib_LTLIBRARIES += lib/libverbsd.la
lib_libverbsd_la_SOURCES = \
	lib/verbsd/cm.h lib/verbsd/private.h \
	lib/core/debug.c lib/core/debug.h \
	lib/core/descriptor.c lib/core/descriptor.h \
	lib/core/error.c lib/core/error.h \
	lib/core/exchange.c lib/core/exchange.h \
	lib/core/mapping.c lib/core/mapping.h \
	lib/core/object.c lib/core/object.h \
	lib/core/pages.c lib/core/pages.h \
	lib/core/report.c lib/core/report.h \
	lib/core/result.c lib/core/result.h \
	lib/core/session.c lib/core/session.h \
	lib/core/sized.c lib/core/sized.h \
	lib/core/socket.c lib/core/socket.h \
	lib/core/tenant.c lib/core/tenant.h \
	lib/core/witness.c \
	lib/bare/bare.c lib/bare/bare.h \
	lib/bare/bounds.c lib/bare/bounds.h \
	lib/bare/bytes.h \
	lib/bare/faults.c lib/bare/faults.h \
	lib/bare/libc.c lib/bare/libc.h \
	lib/bare/lines.c lib/bare/lines.h \
	lib/bare/maps.c lib/bare/maps.h \
	lib/bare/numa.c lib/bare/numa.h \
	lib/bare/rseq.h \
	lib/bare/settings.c lib/bare/settings.h \
	lib/bare/space.c lib/bare/space.h \
	lib/bare/span.h \
	lib/bare/survey.c lib/bare/survey.h \
	lib/bare/tasks.c lib/bare/tasks.h \
	lib/park/frame.c lib/park/frame.h \
	lib/park/lock.c lib/park/lock.h \
	lib/park/park.c lib/park/park.h \
	lib/park/resume.c lib/park/resume.h \
	lib/park/stuck.c lib/park/stuck.h \
	lib/swap/cause.h \
	lib/swap/exchange.c lib/swap/exchange.h \
	lib/swap/fixed.c lib/swap/fixed.h \
	lib/swap/inward.c lib/swap/inward.h \
	lib/swap/job.h \
	lib/swap/latch.c lib/swap/latch.h \
	lib/swap/outward.c lib/swap/outward.h \
	lib/swap/piece.c lib/swap/piece.h \
	lib/swap/pins.c lib/swap/pins.h \
	lib/swap/rings.c lib/swap/rings.h \
	lib/swap/step.c lib/swap/step.h \
	lib/swap/store.c lib/swap/store.h \
	lib/swap/swap.c lib/swap/swap.h \
	lib/swap/trail.c lib/swap/trail.h \
	lib/swap/traits.c lib/swap/traits.h \
	lib/swap/visit.c lib/swap/visit.h \
	lib/file/anchor.c lib/file/anchor.h \
	lib/file/file.c lib/file/file.h \
	lib/file/open_files.c lib/file/open_files.h \
	lib/file/origin.c lib/file/origin.h \
	lib/share/extent.c lib/share/extent.h \
	lib/share/follow.c lib/share/follow.h \
	lib/share/fork.c lib/share/fork.h \
	lib/share/linger.c lib/share/linger.h \
	lib/share/loan.c lib/share/loan.h \
	lib/share/look.c lib/share/look.h \
	lib/share/mimic.c \
	lib/share/slice.c lib/share/slice.h \
	lib/share/snapshot.c lib/share/snapshot.h \
	lib/share/vacancy.c lib/share/vacancy.h \
	lib/share/vital.c lib/share/vital.h \
	lib/memory/area.c lib/memory/area.h \
	lib/memory/backing.c lib/memory/backing.h \
	lib/memory/buffer.c lib/memory/buffer.h \
	lib/memory/implicit.c lib/memory/implicit.h \
	lib/memory/range.c lib/memory/range.h \
	lib/memory/stage.c lib/memory/stage.h \
	lib/memory/zone.h \
	lib/verbs/ah.c lib/verbs/ah.h \
	lib/verbs/context.c lib/verbs/context.h \
	lib/verbs/cq.c lib/verbs/cq.h \
	lib/verbs/dmabuf.c \
	lib/verbs/domain.c lib/verbs/domain.h \
	lib/verbs/endpoint.c \
	lib/verbs/event.c \
	lib/verbs/event_pipe.c lib/verbs/event_pipe.h \
	lib/verbs/feature.c \
	lib/verbs/guard.c lib/verbs/guard.h \
	lib/verbs/host.c lib/verbs/host.h \
	lib/verbs/mr.c lib/verbs/mr.h \
	lib/verbs/mw.c lib/verbs/mw.h \
	lib/verbs/poll.c \
	lib/verbs/port.c lib/verbs/port.h \
	lib/verbs/post_recv.c \
	lib/verbs/post_send.c \
	lib/verbs/qp.c lib/verbs/qp.h \
	lib/verbs/queue.c lib/verbs/queue.h \
	lib/verbs/srq.c lib/verbs/srq.h \
	lib/verbs/submitter.c lib/verbs/submitter.h \
	lib/verbs/sysfs.c \
	lib/cm/address.c \
	lib/cm/channel.c \
	lib/cm/connection.c \
	lib/cm/event.c \
	lib/cm/group.c lib/cm/group.h \
	lib/cm/id.c lib/cm/id.h \
	lib/connect/address.c lib/connect/address.h \
	lib/connect/connect.c \
	lib/connect/connection.c lib/connect/connection.h \
	lib/connect/held.c \
	lib/connect/listener.c lib/connect/listener.h \
	lib/connect/outlet.c lib/connect/outlet.h \
	lib/connect/resolve.c \
	lib/admin/call.c lib/admin/call.h \
	lib/admin/fault.c \
	lib/admin/request.c
lib_libverbsd_la_LIBADD = base/libstable.la proto/libproto.la
# Once it has parked threads, they may sleep in its signal handler: so it is never unloaded.
lib_libverbsd_la_LDFLAGS = $(AM_LDFLAGS) -version-info 1:0:0 -Wl,-z,nodelete \
	-Wl,--version-script=$(srcdir)/lib/libverbsd.sym
EXTRA_lib_libverbsd_la_DEPENDENCIES = lib/libverbsd.sym
