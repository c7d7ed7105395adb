EXTRA_DIST += tests/install/check tests/install/with-daemon

installcheck-local:
	abs_top_srcdir='$(abs_top_srcdir)' bindir='$(bindir)' sbindir='$(sbindir)' \
		libdir='$(libdir)' pkgincludedir='$(pkgincludedir)' pkgconfigdir='$(pkgconfigdir)' \
		$(srcdir)/tests/install/check
