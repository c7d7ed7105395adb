AC_PREREQ([2.69])
AC_INIT([verbsd], [1.0.0])
AC_CONFIG_SRCDIR([proto/client.proto])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AC_CONFIG_HEADERS([config.h])
AC_REQUIRE_AUX_FILE([tap-driver.sh])
AM_INIT_AUTOMAKE([1.16 foreign subdir-objects tar-ustar dist-xz no-dist-gzip -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_USE_SYSTEM_EXTENSIONS
AC_SYS_LARGEFILE
AC_PROG_CC
AC_PROG_AWK
AM_PROG_AR
LT_INIT([disable-static])
PKG_PROG_PKG_CONFIG
PKG_INSTALLDIR

AC_CHECK_PROGS([PROTOC_C], [protoc-c])
AS_IF([test -z "$PROTOC_C"], [AC_MSG_ERROR([protoc-c is missing: install protobuf-c-compiler])])

AC_CHECK_PROGS([SCDOC], [scdoc])
AS_IF([test -z "$SCDOC"], [AC_MSG_WARN([scdoc is missing, so no manual page will be installed])])
AM_CONDITIONAL([HAVE_SCDOC], [test -n "$SCDOC"])

PKG_CHECK_MODULES([IBVERBS], [libibverbs >= 1.14.44])
PKG_CHECK_MODULES([PROTOBUF_C], [libprotobuf-c >= 1.3])
PKG_CHECK_MODULES([LIBEVENT], [libevent_core >= 2.1])
PKG_CHECK_MODULES([SECCOMP], [libseccomp >= 2.5.2])
PKG_CHECK_MODULES([SYSTEMD], [libsystemd])
PKG_CHECK_MODULES([JSON_C], [json-c])
PKG_CHECK_MODULES([SMARTCOLS], [smartcols])
PKG_CHECK_MODULES([CHECK], [check >= 0.15])
PKG_CHECK_MODULES([RDMACM], [librdmacm])
PKG_CHECK_MODULES([URING], [liburing >= 2.1],
	[AC_DEFINE([HAVE_LIBURING], [1], [Define if the tests can use liburing.])],
	[AC_MSG_WARN([liburing is missing, so the tests with io_uring will be skipped])])

AM_CONDITIONAL([CROSS_COMPILING], [test "$cross_compiling" = yes])
AM_CONDITIONAL([COVERAGE], [case " $CFLAGS " in *" --coverage "*) true ;; *) false ;; esac])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
WARNING_CFLAGS="-Wall -Wextra -Wshadow -Wundef -Wformat=2 -Wvla -Wstrict-prototypes dnl
-Wmissing-prototypes -Wold-style-definition -Wpointer-arith -Wwrite-strings dnl
-Wimplicit-fallthrough -Wno-missing-field-initializers"
AS_IF([test "$enable_werror" = yes], [WARNING_CFLAGS="$WARNING_CFLAGS -Werror"])
AC_SUBST([WARNING_CFLAGS])

AC_ARG_WITH([systemdsystemunitdir],
	[AS_HELP_STRING([--with-systemdsystemunitdir=DIR],
		[where systemd's units go @<:@PREFIX/lib/systemd/system@:>@])],
	[], [with_systemdsystemunitdir='${prefix}/lib/systemd/system'])
AS_CASE([$with_systemdsystemunitdir], [yes|no|''],
	[AC_MSG_ERROR([--with-systemdsystemunitdir needs a directory])])
AC_SUBST([systemdsystemunitdir], [$with_systemdsystemunitdir])

# Outside /usr, a program built with pkg-config must find the library with no variable set.
AS_CASE([$prefix], [/usr], [PC_RPATH=], [PC_RPATH='-Wl,-rpath,${libdir}'])
AC_SUBST([PC_RPATH])

AC_CONFIG_FILES([Makefile lib/verbsd.pc])
AC_OUTPUT
