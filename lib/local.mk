pkginclude_HEADERS += lib/verbsd/verbsd.h
pkgconfig_DATA = lib/verbsd.pc
EXTRA_DIST += lib/libverbsd.sym

lib_LTLIBRARIES += lib/libverbsd.la
lib_libverbsd_la_SOURCES = \
	lib/error.c lib/error.h \
	lib/sized.c lib/sized.h \
	lib/socket.c lib/socket.h
lib_libverbsd_la_LIBADD = proto/libproto.la
lib_libverbsd_la_LDFLAGS = $(AM_LDFLAGS) -version-info 0:0:0 \
	-Wl,--version-script=$(srcdir)/lib/libverbsd.sym
EXTRA_lib_libverbsd_la_DEPENDENCIES = lib/libverbsd.sym

pkginclude_HEADERS += lib/verbsd/admin.h
lib_libverbsd_la_SOURCES += lib/admin_call.c lib/admin_call.h lib/admin_list.c
