EXTRA_DIST += lib/preload/preload.sym

pkglib_LTLIBRARIES = lib/preload/libverbsd-preload.la
lib_preload_libverbsd_preload_la_SOURCES = \
	lib/preload/absent.c \
	lib/preload/ah.c \
	lib/preload/batch.c lib/preload/batch.h \
	lib/preload/buf.c lib/preload/buf.h \
	lib/preload/bypass.c \
	lib/preload/cq.c \
	lib/preload/device.c \
	lib/preload/discard.c lib/preload/discard.h \
	lib/preload/domain.c \
	lib/preload/event.c \
	lib/preload/evict.c \
	lib/preload/fork.c \
	lib/preload/mr.c lib/preload/mr.h \
	lib/preload/newer.h \
	lib/preload/node.c lib/preload/node.h \
	lib/preload/object.c lib/preload/object.h \
	lib/preload/ops.h \
	lib/preload/qp.c \
	lib/preload/query.c \
	lib/preload/report.c lib/preload/report.h \
	lib/preload/session.c lib/preload/session.h \
	lib/preload/srq.c \
	lib/preload/stderr.c lib/preload/stderr.h \
	lib/preload/unknown.c
lib_preload_libverbsd_preload_la_LIBADD = base/libstable.la lib/libverbsd.la
lib_preload_libverbsd_preload_la_LDFLAGS = $(AM_LDFLAGS) -avoid-version \
	-Wl,--version-script=$(srcdir)/lib/preload/preload.sym
EXTRA_lib_preload_libverbsd_preload_la_DEPENDENCIES = lib/preload/preload.sym
