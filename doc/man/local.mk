man_sources = \
	doc/man/libverbsd.7.scd \
	doc/man/vb_admin_apply_provision.3.scd \
	doc/man/vb_admin_connect.3.scd \
	doc/man/vb_admin_list_objects.3.scd \
	doc/man/vb_admin_list_provisions.3.scd \
	doc/man/vb_admin_list_refusals.3.scd \
	doc/man/vb_admin_list_sessions.3.scd \
	doc/man/vb_admin_list_tenants.3.scd \
	doc/man/vb_admin_query_daemon.3.scd \
	doc/man/vb_admin_reload.3.scd \
	doc/man/vb_admin_revoke_session.3.scd \
	doc/man/vb_admin_set_fault.3.scd \
	doc/man/vb_advise_mr.3.scd \
	doc/man/vb_alloc_buffer.3.scd \
	doc/man/vb_alloc_mw.3.scd \
	doc/man/vb_alloc_parent_domain.3.scd \
	doc/man/vb_alloc_pd.3.scd \
	doc/man/vb_alloc_td.3.scd \
	doc/man/vb_amount.3.scd \
	doc/man/vb_attach.3.scd \
	doc/man/vb_attach_mcast.3.scd \
	doc/man/vb_check_connection.3.scd \
	doc/man/vb_connect.3.scd \
	doc/man/vb_connect_qp.3.scd \
	doc/man/vb_create_ah.3.scd \
	doc/man/vb_create_comp_channel.3.scd \
	doc/man/vb_create_cq.3.scd \
	doc/man/vb_create_qp.3.scd \
	doc/man/vb_create_srq.3.scd \
	doc/man/vb_dial.3.scd \
	doc/man/vb_dma_to_device_barrier.3.scd \
	doc/man/vb_find_mr.3.scd \
	doc/man/vb_fork.3.scd \
	doc/man/vb_get_async_event.3.scd \
	doc/man/vb_get_device_list.3.scd \
	doc/man/vb_get_host_list.3.scd \
	doc/man/vb_last_error.3.scd \
	doc/man/vb_listen.3.scd \
	doc/man/vb_map_buffer.3.scd \
	doc/man/vb_modify_qp.3.scd \
	doc/man/vb_mr_read.3.scd \
	doc/man/vb_open_device.3.scd \
	doc/man/vb_pd_of_mr.3.scd \
	doc/man/vb_poll_cq.3.scd \
	doc/man/vb_poll_cq_timed.3.scd \
	doc/man/vb_post_recv.3.scd \
	doc/man/vb_post_send.3.scd \
	doc/man/vb_query_device.3.scd \
	doc/man/vb_query_ece.3.scd \
	doc/man/vb_query_feature.3.scd \
	doc/man/vb_query_gid.3.scd \
	doc/man/vb_query_odp_caps.3.scd \
	doc/man/vb_query_qp_data_in_order.3.scd \
	doc/man/vb_query_tenant.3.scd \
	doc/man/vb_read_be32.3.scd \
	doc/man/vb_reg_dmabuf_mr.3.scd \
	doc/man/vb_reg_mr.3.scd \
	doc/man/vb_rereg_mr.3.scd \
	doc/man/vb_share_memory.3.scd \
	doc/man/verbsctl.1.scd \
	doc/man/verbsd-provision.5.scd \
	doc/man/verbsd.8.scd \
	doc/man/verbsd.conf.5.scd
man_pages = $(man_sources:.scd=)
EXTRA_DIST += $(man_sources) doc/man/names
CLEANFILES += $(man_pages)

if HAVE_SCDOC
man1_MANS = $(filter %.1,$(man_pages))
man3_MANS = $(filter %.3,$(man_pages))
man5_MANS = $(filter %.5,$(man_pages))
man7_MANS = $(filter %.7,$(man_pages))
man8_MANS = $(filter %.8,$(man_pages))
noinst_DATA = $(man_pages)

$(man_pages): %: %.scd Makefile
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(SCDOC) <$< >$@.tmp && \
		$(substitute_directories) $@.tmp >$@ && rm $@.tmp

# Each further name of a page is a link to it.
for_each_man_link = $(srcdir)/doc/man/names $(srcdir)/doc/man/*.3.scd | \
	while read -r name page; do test $$name = $$page ||

install-data-hook:
	$(for_each_man_link) ln -sf $$page.3 '$(DESTDIR)$(man3dir)'/$$name.3 || exit; done

uninstall-hook:
	$(for_each_man_link) rm -f '$(DESTDIR)$(man3dir)'/$$name.3; done
endif
