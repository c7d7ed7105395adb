EXTRA_DIST += tests/install/check tests/install/with-daemon

installcheck-local:
	abs_top_srcdir='$(abs_top_srcdir)' bindir='$(bindir)' sbindir='$(sbindir)' \
		libdir='$(libdir)' pkgincludedir='$(pkgincludedir)' pkgconfigdir='$(pkgconfigdir)' \
		mandir='$(if $(SCDOC),$(mandir))' $(srcdir)/tests/install/check
