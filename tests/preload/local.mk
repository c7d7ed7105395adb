# It links the drop-in in libibverbs' place, which is what LD_PRELOAD comes to.
check_PROGRAMS += tests/preload/verbs
tests_preload_verbs_SOURCES = \
	tests/preload/absent.c \
	tests/preload/batches.c \
	tests/preload/dmabuf.c \
	tests/preload/events.c \
	tests/preload/habits.c \
	tests/preload/helpers.c \
	tests/preload/machine.c \
	tests/preload/mappings.c \
	tests/preload/newer.c \
	tests/preload/objects.c \
	tests/preload/others.c \
	tests/preload/quiet.c \
	tests/preload/real.c tests/preload/real.h \
	tests/preload/reports.c \
	tests/preload/rig.c tests/preload/rig.h \
	tests/preload/shared.c \
	tests/preload/sharing.c \
	tests/preload/streams.c \
	tests/preload/trace.c \
	tests/preload/vendors.c \
	tests/preload/windows.c \
	tests/share/memory.c tests/share/memory.h \
	tests/share/waits.c tests/share/waits.h
tests_preload_verbs_LDADD = dropin/libverbsd-preload.la $(harness_libs)

check_PROGRAMS += tests/preload/cm
tests_preload_cm_SOURCES = tests/preload/cm.c tests/preload/rig.c tests/share/memory.c
tests_preload_cm_LDADD = dropin/libverbsd-preload.la $(harness_libs) $(RDMACM_LIBS)

# For the guest. doors.sh builds it in other ways.
check_PROGRAMS += tests/preload/mover
tests_preload_mover_SOURCES = tests/preload/mover.c

preload_scripts = tests/preload/conda.sh tests/preload/doors.sh tests/preload/machine.sh \
	tests/preload/programs.sh tests/preload/symbols.sh tests/preload/witness.sh
TESTS += tests/preload/cm tests/preload/verbs $(preload_scripts)
EXTRA_DIST += $(preload_scripts) tests/preload/pyverbs.py tests/preload/pyverbs.txt \
	tests/preload/dialer.c tests/preload/mover.py \
	tests/preload/shared_memory.py tests/preload/stock.sh \
	tests/preload/witnessed.c
