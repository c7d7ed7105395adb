EXTRA_DIST += dropin/dropin.sym

pkglib_LTLIBRARIES = dropin/libverbsd-preload.la
dropin_libverbsd_preload_la_SOURCES = \
	dropin/cm/abi.h \
	dropin/cm/command.c dropin/cm/command.h \
	dropin/cm/handlers.c dropin/cm/handlers.h \
	dropin/cm/index.c dropin/cm/index.h \
	dropin/cm/marshal.c dropin/cm/marshal.h \
	dropin/cm/node.c dropin/cm/node.h \
	dropin/cm/number.c dropin/cm/number.h \
	dropin/core/report.c dropin/core/report.h \
	dropin/core/session.c dropin/core/session.h \
	dropin/core/stderr.c dropin/core/stderr.h \
	dropin/core/trace.c dropin/core/trace.h \
	dropin/core/version.h \
	dropin/core/wanted.c dropin/core/wanted.h \
	dropin/libc/descriptors.c \
	dropin/libc/dup.c \
	dropin/libc/fork.c dropin/libc/fork.h \
	dropin/libc/heap.c \
	dropin/libc/listing.c \
	dropin/libc/lock.c dropin/libc/lock.h \
	dropin/libc/mapping.c dropin/libc/mapping.h \
	dropin/libc/next.h \
	dropin/libc/open.c dropin/libc/open.h \
	dropin/libc/paths.c \
	dropin/libc/poll.c \
	dropin/libc/search.c \
	dropin/libc/shared.c dropin/libc/shared.h \
	dropin/libc/status.c \
	dropin/libc/syscall.c \
	dropin/libc/visit.c \
	dropin/libc/waits.c dropin/libc/waits.h \
	dropin/libc/wrap.h \
	dropin/loader/embedded.c \
	dropin/loader/image.c dropin/loader/image.h \
	dropin/loader/open.c \
	dropin/loader/redirect.c \
	dropin/machine/ask.c dropin/machine/ask.h \
	dropin/machine/place.c dropin/machine/place.h \
	dropin/machine/proxy.c dropin/machine/proxy.h \
	dropin/trace/control.c \
	dropin/trace/data.c \
	dropin/trace/wrap.h \
	dropin/verbs/absent.c \
	dropin/verbs/ah.c \
	dropin/verbs/batch.c dropin/verbs/batch.h \
	dropin/verbs/bypass.c \
	dropin/verbs/cq.c \
	dropin/verbs/device.c \
	dropin/verbs/domain.c \
	dropin/verbs/event.c \
	dropin/verbs/gid_type.h \
	dropin/verbs/helpers.h \
	dropin/verbs/marshal.c \
	dropin/verbs/mr.c \
	dropin/verbs/mw.c \
	dropin/verbs/names.c \
	dropin/verbs/newer.h \
	dropin/verbs/object.c dropin/verbs/object.h \
	dropin/verbs/ops.h \
	dropin/verbs/qp.c \
	dropin/verbs/query.c \
	dropin/verbs/rates.c \
	dropin/verbs/srq.c \
	dropin/verbs/sysfs.c \
	dropin/verbs/traced.h \
	dropin/verbs/unknown.c \
	dropin/verbs/vendors.c dropin/verbs/vendors.h
dropin_libverbsd_preload_la_LIBADD = base/libstable.la lib/libverbsd.la
dropin_libverbsd_preload_la_LDFLAGS = $(AM_LDFLAGS) -avoid-version -Wl,-z,nodelete \
	-Wl,--version-script=$(srcdir)/dropin/dropin.sym
EXTRA_dropin_libverbsd_preload_la_DEPENDENCIES = dropin/dropin.sym
