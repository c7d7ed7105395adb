noinst_HEADERS += \
	base/backoff.h \
	base/cleanup.h \
	base/clock.h \
	base/device_name.h \
	base/fd_path.h \
	base/gid.h \
	base/hash.h \
	base/landlock.h \
	base/link_speed.h \
	base/list.h \
	base/lock.h \
	base/macro.h \
	base/memfd.h \
	base/namespace.h \
	base/numbers.h \
	base/random.h \
	base/ration.h \
	base/streams.h \
	base/syscalls.h \
	base/thread.h

noinst_LTLIBRARIES += base/libstable.la
base_libstable_la_SOURCES = base/stable.c base/stable.h

noinst_LTLIBRARIES += base/libbase.la
base_libbase_la_SOURCES = \
	base/quantity.c base/quantity.h \
	base/text.c base/text.h
