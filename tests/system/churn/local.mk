check_PROGRAMS += tests/system/churn/churn
TESTS += tests/system/churn/churn
tests_system_churn_churn_SOURCES = \
	tests/system/churn/churn.c \
	tests/system/churn/program.c tests/system/churn/program.h
tests_system_churn_churn_LDADD = $(test_libs)
