dist_systemdsystemunit_DATA = systemd/verbsd.socket systemd/verbsd-admin.socket
systemdsystemunit_DATA = systemd/verbsd.service
sysusersdir = $(prefix)/lib/sysusers.d
sysusers_DATA = systemd/sysusers.d/verbsd.conf

# Neither takes effect from here. The configuration names a group that may not exist, and the rule
# takes the devices from programs that use them directly.
dist_pkgdata_DATA = systemd/verbsd.conf systemd/99-verbsd.rules

EXTRA_DIST += systemd/verbsd.service.in $(sysusers_DATA)
CLEANFILES += systemd/verbsd.service

systemd/verbsd.service: systemd/verbsd.service.in Makefile
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(substitute_directories) $< >$@
