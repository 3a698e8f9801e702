#!/usr/bin/env bats
# Exactly those who can write a store's parent can write the store, whatever ACLs say so. Alice and bob are in projA,
# and alice and carol in projB. No Slurm is needed.
# shellcheck disable=SC2154,SC2034

load common
load commands

setup_file() {
	start_machine
}

setup() {
	begin_test
	need_root
	PARENT=$WORK/parent STORE=$WORK/parent/cache
	site_config "store=$STORE"
}

# A run that may not save keeps its entries for a later try.
teardown() {
	rm -rf "$(node_tmp login)"/miopen-cache.*
	end_test
}

# parent OWNER:GROUP MODE [ACL]: ids are those of the test cluster.
parent() {
	mkdir "$PARENT"
	on_node login chown "$1" "$PARENT"
	chmod "$2" "$PARENT"
	[[ -z ${3-} ]] || on_node login setfacl -m "$3" "$PARENT" || skip "the file system has no ACLs"
}

# assert_writers USER...: these can write the parent and every directory of the store, and the others none of it.
assert_writers() {
	local user path can
	for user in alice bob carol; do
		while read -r path; do
			can=no
			as_user "$user" test -w "$path" && can=yes
			assert_equal "$user $path $can" "$user $path $([[ " $* " == *" $user "* ]] && echo yes || echo no)"
		done < <(echo "$PARENT" && find "$STORE" -type d)
	done
}

# take_turns USER...: each saves a shape, is warm from the others', and compacts.
take_turns() {
	local shapes=0
	for WHO; do
		save standin 0 $((++shapes))
		assert_counts compiled=1
		capture -0 cache gc
	done
	WHO=$1 use standin 0 $shapes
	assert_warm
	WHO=alice
}

# by_mode_alone: a store of alice's, as one that takes the ACL's mask for the group's rights would have made it.
by_mode_alone() {
	capture -0 cache run --store "$PROJECT/cache" -- standin 0 2
	on_node login sh -ec "cp -r $PROJECT/cache $STORE; chown -R alice:projA $STORE
		find $STORE -type d -exec chmod 2770 {} +; find $STORE -type f -exec chmod 640 {} +"
}

@test "a group that may only read the parent cannot save, though the ACL's mask shows a w" {
	parent alice:projA 2750 user:carol:rwx
	take_turns alice carol
	assert_writers alice carol
	WHO=bob save standin 10 1
	refute_output "saved"
	assert_holds 2 2 0
	capture -0 cache status
	assert_output "shared by an ACL with user alice, user carol"
}

@test "the parent's owner can write a store that a guest made" {
	parent alice:projA 750 user:carol:rwx
	take_turns carol alice
	assert_writers alice carol
}

@test "a project that has only an entry in root's directory shares its store" {
	parent root:root 750 group:projA:rwx,default:group:projA:rwx
	take_turns bob alice
	assert_writers alice bob
	capture -0 cache doctor --json
	assert_json '[.findings[] | select(.check == "store") | .level]' '["ok"]'
}

@test "a default ACL lets nobody write who cannot write the parent, and shuts out nobody who can" {
	parent root:projA 2775 default:user:carol:rwx,default:group::r-x
	take_turns alice bob
	assert_writers alice bob
}

@test "a default ACL that adds readers keeps them" {
	parent root:projA 2770 group:projB:r-x,default:group:projB:r-x
	take_turns alice bob
	assert_writers alice bob
	WHO=carol use standin 0 2
	assert_warm
}

@test "a member whom the parent singles out cannot write" {
	parent root:projA 2770 user:bob:r-x
	take_turns alice
	assert_writers alice
}

@test "an entry that the mask takes back gives nothing" {
	parent alice:projA 750 user:carol:rwx,mask::r-x
	take_turns alice
	assert_writers alice
}

@test "a store that is open too widely is refused, until its owner closes it as doctor says" {
	parent alice:projA 2750 user:carol:rwx
	by_mode_alone
	local before
	before=$(fingerprint "$STORE")
	for WHO in bob alice; do
		save standin 0 2
		assert_cold
		assert_output "refusing $STORE: group projA can write it but not its parent"
	done
	capture -1 cache doctor
	assert_output "miopen-cache gc --fix-rights"
	WHO=bob capture -1 cache gc --fix-rights
	assert_output "only its owner (user alice) or root"
	capture -0 cache gc --fix-rights --dry-run
	assert_equal "$(fingerprint "$STORE")" "$before"

	capture -0 cache gc --fix-rights
	assert_writers alice carol
	WHO=carol save standin 0 3
	assert_counts compiled=1
}

@test "closing a store also keeps an intruder from the files that are his own" {
	parent alice:projA 2750 user:carol:rwx
	by_mode_alone
	local segment
	segment=$(segments '*.ukdb')
	on_node login chown bob "$segment"
	assert as_user bob test -w "$segment"
	capture -0 cache gc --fix-rights
	assert_output "Left 1 part of other users"
	refute as_user bob test -w "$segment"
}

@test "a store that inherited a writer is refused, and one with an outside reader on its parent is not" {
	parent root:projA 2770 user:carol:r-x
	by_mode_alone
	use standin 0 2
	assert_warm
	remove_store
	on_node login setfacl -m default:user:carol:rwx "$PARENT"
	by_mode_alone
	capture -1 cache status
	assert_output "user carol can write it but not its parent"
	capture -0 cache gc --fix-rights
	assert_writers alice bob
}

@test "the store follows its parent's ACL: doctor names a newcomer, and one who lost the right closes it" {
	parent alice:projB 750 user:carol:rwx
	take_turns alice
	on_node login setfacl -m user:bob:rwx "$PARENT"
	capture -0 cache doctor
	assert_output "$STORE is not open to user bob"
	capture -0 cache gc --fix-rights
	assert_writers alice bob carol

	on_node login setfacl -b "$PARENT"
	capture -1 cache status
	assert_output "user bob can write it but not its parent"
	capture -0 cache gc --fix-rights
	assert_writers alice
}

@test "a store that was shared by hand goes by its own ACL" {
	parent root:root 755
	on_node login sh -ec "install -d -o alice -g projA -m 2750 $STORE; setfacl -m user:carol:rwx $STORE"
	take_turns carol alice
	WHO=bob save standin 10 1
	assert_holds 2 2 0
}
