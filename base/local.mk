noinst_HEADERS += \
	base/backoff.h \
	base/cleanup.h \
	base/clock.h \
	base/list.h \
	base/macro.h
