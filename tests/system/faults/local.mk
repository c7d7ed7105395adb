check_PROGRAMS += tests/system/faults/faults
TESTS += tests/system/faults/faults tests/system/faults/command.sh tests/system/faults/full.sh
THREAD_TESTS += tests/system/faults/faults
EXTRA_DIST += tests/system/faults/command.sh tests/system/faults/full.sh
tests_system_faults_faults_SOURCES = \
	tests/system/faults/aim.c \
	tests/system/faults/connections.c \
	tests/system/faults/death.c \
	tests/system/faults/device.c \
	tests/system/faults/files.c \
	tests/system/faults/injection.c \
	tests/system/faults/main.c \
	tests/system/faults/harm.c tests/system/faults/harm.h \
	tests/system/faults/stuck.c \
	tests/system/faults/want.c
tests_system_faults_faults_LDADD = $(test_libs)
