# The supervisor and the admin socket.

check_PROGRAMS += tests/system/supervisor/puppet
tests_system_supervisor_puppet_LDADD = proto/liblink.la proto/libproto.la

supervisor_tests = \
	tests/system/supervisor/admin \
	tests/system/supervisor/link \
	tests/system/supervisor/managed \
	tests/system/supervisor/outdated \
	tests/system/supervisor/oversight \
	tests/system/supervisor/quotas \
	tests/system/supervisor/refusals \
	tests/system/supervisor/reload \
	tests/system/supervisor/restart \
	tests/system/supervisor/service
check_PROGRAMS += $(supervisor_tests)
TESTS += $(supervisor_tests)

tests_system_supervisor_admin_LDADD = $(test_libs)
tests_system_supervisor_link_LDADD = $(test_libs)
tests_system_supervisor_quotas_LDADD = $(test_libs)
tests_system_supervisor_service_LDADD = $(test_libs)
tests_system_supervisor_managed_LDADD = $(test_libs)
tests_system_supervisor_outdated_LDADD = $(test_libs)
tests_system_supervisor_oversight_LDADD = $(test_libs)
tests_system_supervisor_refusals_LDADD = $(test_libs)
tests_system_supervisor_reload_LDADD = $(test_libs)

tests_system_supervisor_managed_SOURCES = \
	tests/system/supervisor/managed.c tests/system/supervisor/manager.c
tests_system_supervisor_restart_SOURCES = \
	tests/system/supervisor/manager.c tests/system/supervisor/manager.h \
	tests/system/supervisor/restart.c tests/system/supervisor/restart.h \
	tests/system/supervisor/restart_cm.c \
	tests/system/supervisor/restart_handover.c \
	tests/system/supervisor/restart_held.c \
	tests/system/supervisor/restart_instant.c \
	tests/system/supervisor/restart_soft_ports.c
tests_system_supervisor_restart_LDADD = $(test_libs)

# It is in daemon/, since verbsd runs the worker beside it.
check_PROGRAMS += daemon/verbsd-outdated
daemon_verbsd_outdated_SOURCES = tests/system/supervisor/outdated_supervisor.c
daemon_verbsd_outdated_LDFLAGS = -Wl,--wrap=policy_set_source_ports -Wl,--wrap=frame_peek_plain
daemon_verbsd_outdated_LDADD = $(daemon_verbsd_OBJECTS) $(daemon_verbsd_LDADD)
daemon_verbsd_outdated_DEPENDENCIES = $(daemon_verbsd_OBJECTS) $(daemon_verbsd_DEPENDENCIES)
