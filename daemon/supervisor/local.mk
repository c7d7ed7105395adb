# What decides, and does no more input or output than to read files. Unit tests link it.
noinst_LTLIBRARIES += daemon/supervisor/libpolicy.la
daemon_supervisor_libpolicy_la_SOURCES = \
	daemon/supervisor/device_files.c daemon/supervisor/device_files.h \
	daemon/supervisor/ledger.c daemon/supervisor/ledger.h \
	daemon/supervisor/policy.c daemon/supervisor/policy.h \
	daemon/supervisor/reason.c daemon/supervisor/reason.h \
	daemon/supervisor/refusal.c daemon/supervisor/refusal.h \
	daemon/supervisor/config/config.c daemon/supervisor/config/config.h \
	daemon/supervisor/config/file.c daemon/supervisor/config/file.h \
	daemon/supervisor/config/format.c daemon/supervisor/config/format.h \
	daemon/supervisor/config/id.c daemon/supervisor/config/id.h \
	daemon/supervisor/config/item.c daemon/supervisor/config/item.h \
	daemon/supervisor/config/keys.c daemon/supervisor/config/keys.h \
	daemon/supervisor/config/list.c daemon/supervisor/config/list.h \
	daemon/supervisor/config/rate.c daemon/supervisor/config/rate.h \
	daemon/supervisor/config/suggest.c daemon/supervisor/config/suggest.h \
	daemon/supervisor/config/survey.c daemon/supervisor/config/survey.h \
	daemon/supervisor/config/value.c daemon/supervisor/config/value.h \
	daemon/supervisor/document/document.c daemon/supervisor/document/document.h \
	daemon/supervisor/document/field.c daemon/supervisor/document/field.h \
	daemon/supervisor/document/json.c daemon/supervisor/document/json.h \
	daemon/supervisor/document/objects.c daemon/supervisor/document/objects.h \
	daemon/supervisor/document/settings.c daemon/supervisor/document/settings.h \
	daemon/supervisor/document/values.c daemon/supervisor/document/values.h \
	daemon/supervisor/provision/narrow.c daemon/supervisor/provision/narrow.h
daemon_supervisor_libpolicy_la_CPPFLAGS = $(AM_CPPFLAGS) $(IBVERBS_CFLAGS) $(INIH_CFLAGS) \
	$(JSON_C_CFLAGS)
daemon_supervisor_libpolicy_la_LIBADD = base/libbase.la proto/liblink.la $(INIH_LIBS) $(JSON_C_LIBS)

sbin_PROGRAMS += daemon/verbsd
daemon_verbsd_SOURCES = \
	daemon/supervisor/device_nodes.c daemon/supervisor/device_nodes.h \
	daemon/supervisor/events.h \
	daemon/supervisor/fault_check.c daemon/supervisor/fault_check.h \
	daemon/supervisor/fd_reserve.c daemon/supervisor/fd_reserve.h \
	daemon/supervisor/identity.c daemon/supervisor/identity.h \
	daemon/supervisor/injector.c daemon/supervisor/injector.h \
	daemon/supervisor/listener.c daemon/supervisor/listener.h \
	daemon/supervisor/log.c daemon/supervisor/log.h \
	daemon/supervisor/log_thread.c daemon/supervisor/log_thread.h \
	daemon/supervisor/main.c \
	daemon/supervisor/nowait.c daemon/supervisor/nowait.h \
	daemon/supervisor/page.c daemon/supervisor/page.h \
	daemon/supervisor/reload.c daemon/supervisor/reload.h \
	daemon/supervisor/runtime.c daemon/supervisor/runtime.h \
	daemon/supervisor/supervisor.c daemon/supervisor/supervisor.h \
	daemon/supervisor/tenant.c daemon/supervisor/tenant.h \
	daemon/supervisor/tenant_rates.c \
	daemon/supervisor/admin/admin.c daemon/supervisor/admin/admin.h \
	daemon/supervisor/admin/fault_request.c daemon/supervisor/admin/fault_request.h \
	daemon/supervisor/admin/listing.c daemon/supervisor/admin/listing.h \
	daemon/supervisor/admin/pending.c daemon/supervisor/admin/pending.h \
	daemon/supervisor/admin/provision_listing.c daemon/supervisor/admin/provision_listing.h \
	daemon/supervisor/admin/provision_request.c daemon/supervisor/admin/provision_request.h \
	daemon/supervisor/admin/reply.c daemon/supervisor/admin/reply.h \
	daemon/supervisor/admin/status.c daemon/supervisor/admin/status.h \
	daemon/supervisor/config/loader.c daemon/supervisor/config/loader.h \
	daemon/supervisor/provision/archive.c daemon/supervisor/provision/archive.h \
	daemon/supervisor/provision/holder.c daemon/supervisor/provision/holder.h \
	daemon/supervisor/provision/proposal.c daemon/supervisor/provision/proposal.h \
	daemon/supervisor/provision/provision.c daemon/supervisor/provision/provision.h \
	daemon/supervisor/provision/provisions.c daemon/supervisor/provision/provisions.h \
	daemon/supervisor/provision/services.c daemon/supervisor/provision/services.h \
	daemon/supervisor/provision/socket_dir.c daemon/supervisor/provision/socket_dir.h \
	daemon/supervisor/provision/ttl.c daemon/supervisor/provision/ttl.h \
	daemon/supervisor/session/admission.c daemon/supervisor/session/admission.h \
	daemon/supervisor/session/aim.c daemon/supervisor/session/aim.h \
	daemon/supervisor/session/aim_record.c daemon/supervisor/session/aim_record.h \
	daemon/supervisor/session/attachment.c daemon/supervisor/session/attachment.h \
	daemon/supervisor/session/bounds.c daemon/supervisor/session/bounds.h \
	daemon/supervisor/session/end.c \
	daemon/supervisor/session/health_check.c daemon/supervisor/session/health_check.h \
	daemon/supervisor/session/launch.c daemon/supervisor/session/launch.h \
	daemon/supervisor/session/link.c daemon/supervisor/session/link.h \
	daemon/supervisor/session/link_serve.c \
	daemon/supervisor/session/reconfigure.c daemon/supervisor/session/reconfigure.h \
	daemon/supervisor/session/record.c daemon/supervisor/session/record.h \
	daemon/supervisor/session/resume.c daemon/supervisor/session/resume.h \
	daemon/supervisor/session/session.c daemon/supervisor/session/session.h \
	daemon/supervisor/session/spare.c daemon/supervisor/session/spare.h \
	daemon/supervisor/session/spawn.c daemon/supervisor/session/spawn.h \
	daemon/supervisor/session/thread_gate.c daemon/supervisor/session/thread_gate.h \
	daemon/supervisor/systemd/activation.c daemon/supervisor/systemd/activation.h \
	daemon/supervisor/systemd/manager.c daemon/supervisor/systemd/manager.h \
	daemon/supervisor/systemd/store.c daemon/supervisor/systemd/store.h
daemon_verbsd_CPPFLAGS = $(AM_CPPFLAGS) $(LIBEVENT_CFLAGS) $(SYSTEMD_CFLAGS) \
	-DPKGLIBEXECDIR='"$(pkglibexecdir)"' -DPKGSYSCONFDIR='"$(sysconfdir)/$(PACKAGE)"'
daemon_verbsd_LDADD = \
	daemon/supervisor/libfabric.la \
	daemon/supervisor/libpolicy.la \
	proto/libproto.la \
	$(LIBEVENT_LIBS) $(SYSTEMD_LIBS)
