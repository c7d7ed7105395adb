# Bad input, a worker's death, a session's end, and closed streams.

check_LTLIBRARIES += tests/system/libscene.la
tests_system_libscene_la_SOURCES = \
	tests/system/sample.c tests/system/sample.h \
	tests/system/offender.c tests/system/offender.h
scene_libs = tests/system/libscene.la $(test_libs)

# Each is built from the one file of its name.
scene_tests = \
	tests/system/bad_cm \
	tests/system/bad_fields \
	tests/system/bad_frames \
	tests/system/bad_handles \
	tests/system/bad_memory \
	tests/system/bad_reports \
	tests/system/bad_rings \
	tests/system/bad_silence \
	tests/system/bad_submissions \
	tests/system/worker_death
check_PROGRAMS += $(scene_tests)
TESTS += $(scene_tests)
THREAD_TESTS += tests/system/bad_rings tests/system/bad_submissions tests/system/worker_death

tests_system_bad_cm_LDADD = $(scene_libs)
tests_system_bad_fields_LDADD = $(scene_libs)
tests_system_bad_frames_LDADD = $(scene_libs)
tests_system_bad_handles_LDADD = $(scene_libs)
tests_system_bad_memory_LDADD = $(scene_libs)
tests_system_bad_reports_LDADD = $(scene_libs)
tests_system_bad_rings_LDADD = $(scene_libs)
tests_system_bad_silence_LDADD = $(scene_libs)
tests_system_bad_submissions_LDADD = $(scene_libs)
tests_system_worker_death_LDADD = $(scene_libs)

check_PROGRAMS += tests/system/hang_up tests/system/streams
TESTS += tests/system/hang_up tests/system/streams

tests_system_hang_up_LDADD = $(test_libs)
tests_system_streams_LDADD = $(test_libs)
