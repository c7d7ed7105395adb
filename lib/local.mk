pkginclude_HEADERS += lib/verbsd/admin.h lib/verbsd/dma.h lib/verbsd/tenant.h lib/verbsd/verbsd.h
pkgconfig_DATA = lib/verbsd.pc
EXTRA_DIST += lib/libverbsd.sym

lib_LTLIBRARIES += lib/libverbsd.la
lib_libverbsd_la_SOURCES = \
	lib/advise.c \
	lib/ah.c lib/ah.h \
	lib/attach.c \
	lib/bounce.c lib/bounce.h \
	lib/buffer.c lib/buffer.h \
	lib/channel.c \
	lib/context.c lib/context.h \
	lib/cq.c lib/cq.h \
	lib/descriptor.c lib/descriptor.h \
	lib/device.c \
	lib/domain.c lib/domain.h \
	lib/endpoint.c \
	lib/error.c lib/error.h \
	lib/event.c \
	lib/event_pipe.c lib/event_pipe.h \
	lib/feature.c \
	lib/guard.c lib/guard.h \
	lib/implicit.c lib/implicit.h \
	lib/lineage.c lib/lineage.h \
	lib/mapping.c lib/mapping.h \
	lib/mr.c lib/mr.h \
	lib/name.c \
	lib/object.c lib/object.h \
	lib/pages.c lib/pages.h \
	lib/poll.c \
	lib/port.c lib/port.h \
	lib/post_recv.c \
	lib/post_send.c \
	lib/qp.c lib/qp.h \
	lib/qp_modify.c \
	lib/queue.c lib/queue.h \
	lib/record.c lib/record.h \
	lib/restore.h \
	lib/session.c lib/session.h \
	lib/sized.c lib/sized.h \
	lib/socket.c lib/socket.h \
	lib/srq.c lib/srq.h \
	lib/stage.c lib/stage.h \
	lib/submitter.c lib/submitter.h \
	lib/tenant.c lib/tenant.h
lib_libverbsd_la_LIBADD = base/libstable.la proto/libproto.la
lib_libverbsd_la_LDFLAGS = $(AM_LDFLAGS) -version-info 1:0:0 \
	-Wl,--version-script=$(srcdir)/lib/libverbsd.sym
EXTRA_lib_libverbsd_la_DEPENDENCIES = lib/libverbsd.sym

lib_libverbsd_la_SOURCES += \
	lib/admin/call.c lib/admin/call.h \
	lib/admin/command.c \
	lib/admin/entry.c lib/admin/entry.h \
	lib/admin/fault.c \
	lib/admin/list.c

lib_libverbsd_la_SOURCES += \
	lib/share/bare.c lib/share/bare.h \
	lib/share/extent.c lib/share/extent.h \
	lib/share/fork.c lib/share/fork.h \
	lib/share/maps.c lib/share/maps.h \
	lib/share/park.c lib/share/park.h \
	lib/share/range.c lib/share/range.h \
	lib/share/rseq.h \
	lib/share/snapshot.c lib/share/snapshot.h \
	lib/share/span.h \
	lib/share/store.c lib/share/store.h \
	lib/share/swap.c lib/share/swap.h \
	lib/share/tasks.c lib/share/tasks.h \
	lib/share/window.c lib/share/window.h
