check_PROGRAMS += tests/rdmacm/rdmacm
tests_rdmacm_rdmacm_SOURCES = \
	tests/rdmacm/addresses.c \
	tests/rdmacm/channels.c \
	tests/rdmacm/connections.c \
	tests/rdmacm/rig.c tests/rdmacm/rig.h \
	tests/rdmacm/rsockets.c
tests_rdmacm_rdmacm_LDADD = $(tap_libs) $(RDMACM_LIBS) $(IBVERBS_LIBS)

TESTS += tests/rdmacm/guest.sh tests/rdmacm/soft.sh
EXTRA_DIST += tests/rdmacm/guest.sh tests/rdmacm/programs.sh tests/rdmacm/rxe.sh \
	tests/rdmacm/soft.sh
