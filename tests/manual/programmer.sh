# SPDX-License-Identifier: MIT
# The examples for a programmer. in-guest.sh sources this, once "training" is a tenant.
# shellcheck shell=bash disable=SC2154,SC2317 # guest.sh names the users; tap_test calls the functions.

. "$abs_top_srcdir/tests/examples/expected.sh"

examples=/usr/share/doc/verbsd/examples

# compile ARGUMENT...
compile() {
	local flags
	read -ra flags < <(pkg-config --cflags --libs verbsd) && cc -Wall -Werror "$@" "${flags[@]}"
}

# A member of rdma works in a copy of the examples.
in_copy() { (cd examples && "$@"); }
as_member() { in_copy as "$member" "$@"; }

first_program_runs() {
	cp -r "$examples" . && chown -R "$member" examples && follow first-program as_member >said &&
		cat said && grep -q soft0 said && grep -q rxe0 said &&
		example_works demo native cat said && example_works demo emulated cat said
}

example_runs() {
	compile "$examples/$1.c" -o "$1" && example_works "$1" emulated as "$member" "./$1" rxe0
}

# build_fragment NAME <PROGRAM, which has the block as "fragment". The other end is the QP itself.
build_fragment() {
	from_manual "$1" >fragment && compile -I. -I"$examples" -include example.h \
		'-Dexchange(ours, theirs)=(*(theirs) = *(ours))' -o "$1" -xc -
}

first_qp_carries_data() {
	build_fragment first-qp <<-'C' && as "$member" ./first-qp
		int main(void)
		{
			struct vb_session *session; struct vb_context *context; struct vb_pd *pd;
			struct vb_mr *mr; struct vb_cq *cq; struct vb_qp *qp;
			struct vb_endpoint ours, theirs;
			size_t size = 4096;
			void *data;
		#include "fragment"
			loop_send((struct loop){ cq, qp }, mr, strcpy(data, "hello"), data + 64, 6);
		}
	C
}

# The fragment checks no result, so this looks for a failure afterwards.
shared_memory_carries_data() {
	build_fragment sharing-memory <<-'C' && as "$member" ./sharing-memory
		#define transfer(mr) loop_send(loop, mr, strcpy(data, "hello"), data + 64, 6)
		int main(int argc, char **argv)
		{
			const struct example example = example_open(argc, argv);
			const struct loop loop = loop_open(example.context, example.pd);
			const char *const error = strdup(vb_last_error());
			struct vb_session *session = example.session; struct vb_pd *pd = example.pd;
			struct vb_mr *mr;
			size_t size = 10000;
		#include "fragment"
			if (strcmp(error, vb_last_error()) != 0)
				errx(1, "%s", vb_last_error());
		}
	C
}

held_objects_are_found_again() {
	local program=(env VERBSD_SOCKET=/run/verbsd/provisions/cache/socket ./held-program) first

	build_fragment held-program <<-'C' || return
		int main(void)
		{
			struct vb_session *session; struct vb_mr *mr; struct vb_cq *cq; struct vb_qp *qp;
			struct vb_endpoint ours, theirs;
			char *values;
		#include "fragment"
			values[0]++;
			loop_send((struct loop){ cq, qp }, mr, values, values + 64, 1);
			printf("run %d with QP %u\n", values[64], vb_qp_num(qp));
		}
	C
	from_manual held-document | verbsctl provision apply - && first=$("${program[@]}") &&
		matches "^${first/run 1/run 2}\$" "${program[@]}" && verbsctl provision delete cache
}

# Prints the start of a program that connects by address.
print_make_qp() {
	cat <<-'C'
		static struct vb_session *session; static struct vb_connection *connection;
		static struct vb_cq *cq; static struct vb_qp *qp;
		static struct vb_qp *make_qp(const char *device)
		{
			struct vb_context *context; struct vb_pd *pd; struct vb_qp *made;
			must(vb_open_device(session, device, &context));
			must(vb_alloc_pd(context, &pd));
			must(vb_create_cq(context, NULL, &cq));
			must(vb_create_qp(pd, &VB_QP_ATTR(.type = IBV_QPT_RC, .send_cq = cq, .recv_cq = cq), &made));
			return made;
		}
		static inline int complete(void)
		{
			struct ibv_wc wc;
			while (vb_poll_cq(cq, 1, &wc) == 0)
				sched_yield();
			return wc.status;
		}
	C
}

has_cm_listener() { rdma resource show cm_id | grep -q "LISTEN.*:$1"; }

client_reaches_server_by_address() {
	local server

	{ print_make_qp && cat <<-'C'; } | build_fragment address-server || return
		int main(void)
		{
			struct vb_listener *listener; struct ibv_recv_wr first_receive = { 0 };
			must(vb_connect(NULL, &session));
		#include "fragment"
			must(vb_qp_of_connection(connection) ? 0 : -1);
			return complete();
		}
	C
	{ print_make_qp && cat <<-'C'; } | build_fragment address-client || return
		int main(void)
		{
			must(vb_connect(NULL, &session));
		#include "fragment"
			must(vb_post_send(qp, &(struct ibv_send_wr){ .opcode = IBV_WR_SEND, .send_flags = IBV_SEND_SIGNALED }, NULL));
			return complete();
		}
	C
	as "$member" ./address-server &
	server=$!
	eventually has_cm_listener 7471 && as "$member" ./address-client && wait "$server"
}

held_connection_is_found_again() {
	local program=(env VERBSD_SOCKET=/run/verbsd/provisions/cache/socket timeout 120 ./held-listener)
	local client server

	{ print_make_qp && cat <<-'C'; } | build_fragment held-listener || return
		int main(void)
		{
			struct vb_listener *listener;
			must(vb_attach(NULL, &session));
		#include "fragment"
			must(vb_check_connection(connection));
			printf("QP %u\n", vb_qp_num(qp));
		}
	C
	{ print_make_qp && cat <<-'C'; } | compile -I"$examples" -include example.h -o patient -xc - || return
		#include <poll.h>
		int main(void)
		{
			must(vb_connect(NULL, &session));
			must(vb_resolve(session, "node1:7472", NULL, &connection));
			must(vb_dial(connection, qp = make_qp(vb_connection_device(connection)), NULL));
			return poll(&(struct pollfd){ vb_connection_fd(connection), POLLIN }, 1, -1) != 1;
		}
	C
	from_manual held-document | verbsctl provision apply - || return
	"${program[@]}" >first &
	server=$!
	eventually has_cm_listener 7472 || return
	as "$member" ./patient &
	client=$!
	wait "$server" && matches "^$(<first)\$" "${program[@]}" && verbsctl provision delete cache &&
		wait "$client"
}

has_more() { (($(grep -c "$1" said) > $2)); }

# Types the lines, and waits after each for what its reader would wait for.
type_cache_session() {
	local line runs=0

	while read -r line; do
		echo "$line"
		case $line in
		*'./cache-server '*) eventually has_more '^run ' $((runs++)) ;;
		*./cache-reader*) eventually has_more '^pass ' 0 ;;
		cc*) until [[ -x examples/${line##* } ]] || [[ -s said ]]; do sleep 1; done ;;
		esac
	done < <(from_manual cache-session)
	eventually has_more '^pass ' $(($(grep -c '^pass ' said) + 1)) && echo 'echo the reader went on'
	# shellcheck disable=SC2016 # The other shell expands it.
	echo 'kill $(jobs -p); wait'
}

cache_outlives_its_server() {
	: >said
	type_cache_session | in_copy bash >>said 2>&1
	grep -v '^pass ' said
	grep -q '^run 2: found' said && grep -qx 'the reader went on' said &&
		verbsctl provision delete cache
}

refused_verb_says_why() {
	cc -o null-mr -xc - -libverbs <<-'C' || return
		#include <infiniband/verbs.h>
		int main(void)
		{
			struct ibv_context *context = ibv_open_device(ibv_get_device_list(NULL)[0]);
			return ibv_alloc_null_mr(ibv_alloc_pd(context)) == NULL;
		}
	C
	! as "$member" verbsctl run -- ./null-mr 2>said && from_manual refused-verb | diff - said
}

faults_are_injected() {
	from_manual soft-section >/etc/verbsd/conf.d/soft.conf && verbsctl reload &&
		matches plain0 verbsctl devices && follow soft-faults &&
		matches 'fail-completions.*plain0.*training' verbsctl fault list && verbsctl fault clear &&
		rm /etc/verbsd/conf.d/soft.conf && verbsctl reload
}

library_synopsis_builds() {
	from_manual library-synopsis >synopsis &&
		{ grep '^#' synopsis && echo 'int main(void) { return !vb_last_error(); }'; } >program.c &&
		bash -ec "$(grep -v '^#' synopsis)" && ./a.out
}

# A prototype that differs from its header's does not compile.
call_synopses_compile() {
	sed -n '/^# SYNOPSIS/,/^# DESCRIPTION/p' "$abs_top_srcdir"/doc/man/*.3.scd |
		grep -v '^# \|^```' | compile -fsyntax-only -xc -
}

callbacks_have_those_types() {
	build_fragment allocator-callbacks <<-'C'
		int main(void)
		{
		#include "fragment"
			alloc = NULL, free = NULL;
			return VB_PARENT_DOMAIN_ATTR(.alloc = alloc, .free = free).size == 0;
		}
	C
}

tap_test "the first program runs on soft0 and on rxe0" first_program_runs
tap_test "demo.c builds as it says" example_works demo emulated follow build-demo as_member
tap_test "a short example builds as example.h says" \
	example_works implicit-odp emulated follow build-example as_member
for name in $(list_examples | grep -vx 'demo\|implicit-odp'); do
	tap_test "the installed $name.c builds, and runs on rxe0" example_runs "$name"
done
tap_test "the first QP carries data" first_qp_carries_data
tap_test "a client reaches a server by address" client_reaches_server_by_address
tap_test "shared memory carries data" shared_memory_carries_data
tap_test "a second program finds the held bytes and QP" held_objects_are_found_again
tap_test "a second program finds the held listener and connection" held_connection_is_found_again
tap_test "the cache's reader outlives its server" cache_outlives_its_server
tap_test "ib_write_bw runs through the drop-in" matches '^ 65536 +5000 ' on_two_nodes stock-pair
tap_test "a verb is refused in the manual's words" refused_verb_says_why
tap_test "a soft device is declared, and given faults" faults_are_injected
tap_test "the synopsis of libverbsd(7) builds" library_synopsis_builds
tap_test "each call's synopsis matches the installed headers" call_synopses_compile
tap_test "the allocator's callbacks have the types of their page" callbacks_have_those_types
