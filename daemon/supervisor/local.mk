# What decides, and does no more input or output than to read files. Unit tests link it.
noinst_LTLIBRARIES += daemon/supervisor/libpolicy.la
daemon_supervisor_libpolicy_la_SOURCES = \
	daemon/supervisor/config.c daemon/supervisor/config.h \
	daemon/supervisor/config_file.c daemon/supervisor/config_file.h \
	daemon/supervisor/config_item.c daemon/supervisor/config_item.h \
	daemon/supervisor/config_keys.c daemon/supervisor/config_keys.h \
	daemon/supervisor/config_list.c daemon/supervisor/config_list.h \
	daemon/supervisor/config_rate.c daemon/supervisor/config_rate.h \
	daemon/supervisor/config_value.c daemon/supervisor/config_value.h \
	daemon/supervisor/document.c daemon/supervisor/document.h \
	daemon/supervisor/document_field.c daemon/supervisor/document_field.h \
	daemon/supervisor/document_json.c daemon/supervisor/document_json.h \
	daemon/supervisor/document_objects.c daemon/supervisor/document_objects.h \
	daemon/supervisor/document_settings.c daemon/supervisor/document_settings.h \
	daemon/supervisor/document_values.c daemon/supervisor/document_values.h \
	daemon/supervisor/duration.c daemon/supervisor/duration.h \
	daemon/supervisor/ledger.c daemon/supervisor/ledger.h \
	daemon/supervisor/narrow.c daemon/supervisor/narrow.h \
	daemon/supervisor/policy.c daemon/supervisor/policy.h \
	daemon/supervisor/reason.c daemon/supervisor/reason.h \
	daemon/supervisor/refusal.c daemon/supervisor/refusal.h \
	daemon/supervisor/suggest.c daemon/supervisor/suggest.h
daemon_supervisor_libpolicy_la_CPPFLAGS = $(AM_CPPFLAGS) $(IBVERBS_CFLAGS) $(INIH_CFLAGS) \
	$(JSON_C_CFLAGS)
daemon_supervisor_libpolicy_la_LIBADD = base/libbase.la proto/liblink.la $(INIH_LIBS) $(JSON_C_LIBS)

sbin_PROGRAMS += daemon/verbsd
daemon_verbsd_SOURCES = \
	daemon/supervisor/main.c \
	daemon/supervisor/activation.c daemon/supervisor/activation.h \
	daemon/supervisor/admin.c daemon/supervisor/admin.h \
	daemon/supervisor/admission.c daemon/supervisor/admission.h \
	daemon/supervisor/archive.c daemon/supervisor/archive.h \
	daemon/supervisor/attachment.c daemon/supervisor/attachment.h \
	daemon/supervisor/checkup.c daemon/supervisor/checkup.h \
	daemon/supervisor/errand.c daemon/supervisor/errand.h \
	daemon/supervisor/fault_request.c daemon/supervisor/fault_request.h \
	daemon/supervisor/holder.c daemon/supervisor/holder.h \
	daemon/supervisor/hurry.c daemon/supervisor/hurry.h \
	daemon/supervisor/identity.c daemon/supervisor/identity.h \
	daemon/supervisor/injector.c daemon/supervisor/injector.h \
	daemon/supervisor/launch.c daemon/supervisor/launch.h \
	daemon/supervisor/lease.c daemon/supervisor/lease.h \
	daemon/supervisor/link.c daemon/supervisor/link.h \
	daemon/supervisor/link_serve.c \
	daemon/supervisor/listener.c daemon/supervisor/listener.h \
	daemon/supervisor/listing.c daemon/supervisor/listing.h \
	daemon/supervisor/loader.c daemon/supervisor/loader.h \
	daemon/supervisor/log.c daemon/supervisor/log.h \
	daemon/supervisor/manager.c daemon/supervisor/manager.h \
	daemon/supervisor/nodes.c daemon/supervisor/nodes.h \
	daemon/supervisor/order.c daemon/supervisor/order.h \
	daemon/supervisor/page.c daemon/supervisor/page.h \
	daemon/supervisor/premises.c daemon/supervisor/premises.h \
	daemon/supervisor/proposal.c daemon/supervisor/proposal.h \
	daemon/supervisor/provision.c daemon/supervisor/provision.h \
	daemon/supervisor/provisions.c daemon/supervisor/provisions.h \
	daemon/supervisor/reception.c daemon/supervisor/reception.h \
	daemon/supervisor/record.c daemon/supervisor/record.h \
	daemon/supervisor/reload.c daemon/supervisor/reload.h \
	daemon/supervisor/reply.c daemon/supervisor/reply.h \
	daemon/supervisor/reserve.c daemon/supervisor/reserve.h \
	daemon/supervisor/resume.c daemon/supervisor/resume.h \
	daemon/supervisor/runtime.c daemon/supervisor/runtime.h \
	daemon/supervisor/scribe.c daemon/supervisor/scribe.h \
	daemon/supervisor/session.c daemon/supervisor/session.h \
	daemon/supervisor/session_end.c \
	daemon/supervisor/spawn.c daemon/supervisor/spawn.h \
	daemon/supervisor/status.c daemon/supervisor/status.h \
	daemon/supervisor/store.c daemon/supervisor/store.h \
	daemon/supervisor/supervisor.c daemon/supervisor/supervisor.h \
	daemon/supervisor/tenant.c daemon/supervisor/tenant.h
daemon_verbsd_CPPFLAGS = $(AM_CPPFLAGS) $(LIBEVENT_CFLAGS) $(SYSTEMD_CFLAGS) \
	-DPKGLIBEXECDIR='"$(pkglibexecdir)"' -DPKGSYSCONFDIR='"$(sysconfdir)/$(PACKAGE)"'
daemon_verbsd_LDADD = \
	daemon/supervisor/libfabric.la \
	daemon/supervisor/libpolicy.la \
	proto/libproto.la \
	$(LIBEVENT_LIBS) $(SYSTEMD_LIBS)
