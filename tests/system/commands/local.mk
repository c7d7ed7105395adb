check_PROGRAMS += tests/system/commands/commands
TESTS += tests/system/commands/commands
THREAD_TESTS += tests/system/commands/commands
tests_system_commands_commands_SOURCES = \
	tests/system/commands/bystanders.c \
	tests/system/commands/firmware.h \
	tests/system/commands/protocol.c \
	tests/system/commands/rig.c tests/system/commands/rig.h \
	tests/system/commands/upsets.c
tests_system_commands_commands_LDADD = $(test_libs)

# The daemon again, with a soft device whose commands take as long as a test or the benchmark says.
# verbsd runs the worker beside it.
check_PROGRAMS += tests/system/commands/verbsd tests/system/commands/verbsd-worker
THREAD_TEST_AIDS += tests/system/commands/verbsd tests/system/commands/verbsd-worker

tests_system_commands_verbsd_SOURCES =
tests_system_commands_verbsd_LDADD = $(daemon_verbsd_OBJECTS) $(daemon_verbsd_LDADD)
tests_system_commands_verbsd_DEPENDENCIES = $(daemon_verbsd_OBJECTS) $(daemon_verbsd_DEPENDENCIES)

tests_system_commands_verbsd_worker_SOURCES = tests/system/commands/stalling_device.c
tests_system_commands_verbsd_worker_LDFLAGS = $(daemon_verbsd_worker_LDFLAGS) \
	-Wl,--wrap=soft_command_wait,--wrap=soft_modify_qp
tests_system_commands_verbsd_worker_LDADD = \
	$(daemon_verbsd_worker_OBJECTS) $(daemon_verbsd_worker_LDADD)
tests_system_commands_verbsd_worker_DEPENDENCIES = \
	$(daemon_verbsd_worker_OBJECTS) $(daemon_verbsd_worker_DEPENDENCIES)
