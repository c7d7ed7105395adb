check_PROGRAMS += tests/system/held/held
TESTS += tests/system/held/held
THREAD_TESTS += tests/system/held/held
tests_system_held_held_SOURCES = \
	tests/system/held/clients.c \
	tests/system/held/connections.c \
	tests/system/held/main.c \
	tests/system/held/objects.c \
	tests/system/held/restarts.c \
	tests/system/held/owner.c tests/system/held/owner.h \
	tests/system/held/work.c
tests_system_held_held_LDADD = $(test_libs)
