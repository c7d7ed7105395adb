dist_systemdsystemunit_DATA = systemd/verbsd.socket systemd/verbsd-admin.socket \
	systemd/verbsd-opener.socket
systemdsystemunit_DATA = systemd/verbsd.service systemd/verbsd-opener@.service
sysusersdir = $(prefix)/lib/sysusers.d
sysusers_DATA = systemd/sysusers.d/verbsd.conf
udevrulesdir = $(prefix)/lib/udev/rules.d
dist_udevrules_DATA = systemd/99-verbsd-devices.rules

# It has no effect from here, since it names a group that may not exist.
dist_pkgdata_DATA = systemd/verbsd.conf

EXTRA_DIST += $(systemdsystemunit_DATA:=.in) $(sysusers_DATA)
CLEANFILES += $(systemdsystemunit_DATA)

# On s390, a provider rings its doorbells with system calls.
s390_lines = $(if $(filter s390%,$(host_cpu)),s/^\#s390 //,/^\#s390 /d)

systemd/%.service: systemd/%.service.in Makefile
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(substitute_directories) -e '$(s390_lines)' $< >$@
