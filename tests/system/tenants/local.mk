check_LTLIBRARIES += tests/system/tenants/libsite.la
tests_system_tenants_libsite_la_SOURCES = \
	tests/system/tenants/member.c \
	tests/system/tenants/blue.c tests/system/tenants/blue.h
site_libs = tests/system/tenants/libsite.la $(test_libs)

check_PROGRAMS += tests/system/tenants/tenants
TESTS += tests/system/tenants/tenants
THREAD_TESTS += tests/system/tenants/tenants
tests_system_tenants_tenants_SOURCES = \
	tests/system/tenants/backlog.c \
	tests/system/tenants/connections.c \
	tests/system/tenants/groups.c \
	tests/system/tenants/neighbours.c \
	tests/system/tenants/ports.c \
	tests/system/tenants/quotas.c \
	tests/system/tenants/rates.c \
	tests/system/tenants/reach.c \
	tests/system/tenants/strangers.c \
	tests/system/tenants/view.c \
	tests/system/tenants/withdrawal.c
tests_system_tenants_tenants_LDADD = $(site_libs)
