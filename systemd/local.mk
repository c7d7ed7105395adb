dist_systemdsystemunit_DATA = systemd/verbsd.socket systemd/verbsd-admin.socket
systemdsystemunit_DATA = systemd/verbsd.service
sysusersdir = $(prefix)/lib/sysusers.d
sysusers_DATA = systemd/sysusers.d/verbsd.conf
udevrulesdir = $(prefix)/lib/udev/rules.d
dist_udevrules_DATA = systemd/99-verbsd-devices.rules

# It has no effect from here, since it names a group that may not exist.
dist_pkgdata_DATA = systemd/verbsd.conf

EXTRA_DIST += systemd/verbsd.service.in $(sysusers_DATA)
CLEANFILES += systemd/verbsd.service

systemd/verbsd.service: systemd/verbsd.service.in Makefile
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(substitute_directories) $< >$@
