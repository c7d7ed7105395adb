EXTRA_DIST += tests/install/check

# A distcheck that runs no tests builds these all the same.
CLEANFILES += tests/harness/with-daemon $(test_daemon_libs)

installcheck-local: tests/harness/with-daemon
	abs_top_srcdir='$(abs_top_srcdir)' abs_top_builddir='$(abs_top_builddir)' \
		bindir='$(bindir)' sbindir='$(sbindir)' \
		libdir='$(libdir)' pkgincludedir='$(pkgincludedir)' pkgconfigdir='$(pkgconfigdir)' \
		mandir='$(if $(SCDOC),$(mandir))' $(srcdir)/tests/install/check
