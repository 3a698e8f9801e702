#include "store/rights.h"

#include <grp.h>
#include <pwd.h>
#include <sys/xattr.h>

#define ACCESS_ACL "system.posix_acl_access"
#define DEFAULT_ACL "system.posix_acl_default"
#define NFS4_ACL "system.nfs4_acl"

/* The attributes' form, as in <linux/posix_acl_xattr.h>: a version, and entries of a tag, permissions and an id. */
enum {
	POSIX_VERSION = 2,
	POSIX_HEAD_SIZE = 4,
	POSIX_ENTRY_SIZE = 8,
	TAG_OWNER = 0x01,
	TAG_USER = 0x02,
	TAG_OWNING_GROUP = 0x04,
	TAG_GROUP = 0x08,
	TAG_MASK = 0x10,
	TAG_OTHERS = 0x20,
	/* An ACL also has entries for the owner, the owning group, the mask and others. */
	POSIX_MOST_SIZE = POSIX_HEAD_SIZE + (RIGHTS_MOST_PARTIES + 4) * POSIX_ENTRY_SIZE,
};

/* RFC 7530, section 6.2.1. */
enum {
	NFS4_ALLOW = 0,
	NFS4_DENY = 1,
	NFS4_INHERIT_ONLY = 0x08,
	NFS4_ADD_FILE_OR_DIRECTORY = 0x06,
	NFS4_ENTRY_HEAD_SIZE = 16,
	NFS4_MOST_SIZE = 16384,
};

static const struct party *find_party(const struct rights *rights, bool is_group, uint32_t id)
{
	for (size_t i = 0; i < rights->count; i++)
		if (rights->parties[i].is_group == is_group && rights->parties[i].id == id)
			return &rights->parties[i];
	return NULL;
}

/* The owning group may also be named. The caller has made sure of the room. */
static void add_party(struct rights *rights, bool is_group, uint32_t id, unsigned permissions)
{
	const struct party *known = find_party(rights, is_group, id);
	struct party *party = &rights->parties[known ? (size_t)(known - rights->parties) : rights->count++];

	*party = (struct party){ .id = id,
				 .is_group = is_group,
				 .writes = (known && known->writes) || (permissions & (W_OK | X_OK)) == (W_OK | X_OK),
				 .reads = (known && known->reads) || (permissions & (R_OK | X_OK)) == (R_OK | X_OK),
				 .enters = (known && known->enters) || permissions & X_OK };
}

static int compare_parties(const void *a, const void *b)
{
	const struct party *first = a, *second = b;

	if (first->is_group != second->is_group)
		return first->is_group ? 1 : -1;
	return (first->id > second->id) - (first->id < second->id);
}

void rights_of_mode(struct rights *rights, const struct stat *status)
{
	*rights = (struct rights){ .owner = status->st_uid,
				   .group = status->st_gid,
				   .others_enter = status->st_mode & S_IXOTH };
	add_party(rights, true, status->st_gid, status->st_mode >> 3);
}

static void give_up(struct rights *rights)
{
	rights->acl = ACL_KIND_UNREADABLE;
	rights->parties[0].writes = false;
}

/* With an ACL, the mode's bits for the group are the mask. */
static void take_posix(struct rights *rights, struct bytes acl, unsigned mask)
{
	if (acl.size < POSIX_HEAD_SIZE || get_le32(acl.data) != POSIX_VERSION ||
	    acl.size / POSIX_ENTRY_SIZE >= RIGHTS_MOST_PARTIES) {
		give_up(rights);
		return;
	}
	rights->acl = ACL_KIND_POSIX;
	rights->count = 0;
	if (rights->owner)
		add_party(rights, false, rights->owner, W_OK | X_OK);
	for (size_t at = POSIX_HEAD_SIZE; at + POSIX_ENTRY_SIZE <= acl.size; at += POSIX_ENTRY_SIZE) {
		const uint32_t word = get_le32(acl.data + at), tag = word & 0xffff, id = get_le32(acl.data + at + 4);

		if (tag == TAG_USER || tag == TAG_GROUP || tag == TAG_OWNING_GROUP)
			add_party(rights, tag != TAG_USER, tag == TAG_OWNING_GROUP ? rights->group : id,
				  word >> 16 & mask);
	}
	qsort(rights->parties, rights->count, sizeof *rights->parties, compare_parties);
}

void rights_take_nfs4(struct rights *rights, struct bytes acl)
{
	bool group_allowed = false, group_denied = false;
	size_t at = 4;

	if (acl.size < at) {
		give_up(rights);
		return;
	}
	for (uint32_t left = get_be32(acl.data); left; left--) {
		if (at + NFS4_ENTRY_HEAD_SIZE > acl.size ||
		    get_be32(acl.data + at + 12) > acl.size - at - NFS4_ENTRY_HEAD_SIZE) {
			give_up(rights);
			return;
		}
		const uint32_t type = get_be32(acl.data + at), flags = get_be32(acl.data + at + 4);
		const bool about_writing = get_be32(acl.data + at + 8) & NFS4_ADD_FILE_OR_DIRECTORY;
		const struct bytes who = { acl.data + at + NFS4_ENTRY_HEAD_SIZE, get_be32(acl.data + at + 12) };

		at += NFS4_ENTRY_HEAD_SIZE + (who.size + 3) / 4 * 4;
		if (!about_writing || type > NFS4_DENY || flags & NFS4_INHERIT_ONLY ||
		    bytes_equal(who, bytes_of("OWNER@")))
			continue;
		if (!bytes_equal(who, bytes_of("GROUP@")) && !bytes_equal(who, bytes_of("EVERYONE@")))
			rights->acl = ACL_KIND_NFS4;
		else if (type == NFS4_ALLOW)
			group_allowed |= !group_denied;
		else
			group_denied = true;
	}
	rights->parties[0].writes &= group_allowed;
}

static ssize_t get_attribute(int fd, const char *path, const char *name, void *value, size_t size)
{
	return fd >= 0 ? fgetxattr(fd, name, value, size) : getxattr(path, name, value, size);
}

static bool means_no_acl(int code)
{
	return code == ENODATA || code == EOPNOTSUPP || code == ENOSYS;
}

int rights_read(struct rights *rights, int fd, const char *path, const struct stat *status, struct error *err)
{
	uint8_t acl[NFS4_MOST_SIZE];
	ssize_t size;

	rights_of_mode(rights, status);
	if ((size = get_attribute(fd, path, ACCESS_ACL, acl, sizeof acl)) >= 0)
		take_posix(rights, (struct bytes){ acl, (size_t)size }, status->st_mode >> 3 & 7);
	else if (errno == EOPNOTSUPP && (size = get_attribute(fd, path, NFS4_ACL, acl, sizeof acl)) >= 0)
		rights_take_nfs4(rights, (struct bytes){ acl, (size_t)size });
	else if (errno == EACCES || errno == EPERM || errno == ERANGE || errno == E2BIG || errno == EINVAL)
		give_up(rights);
	else if (!means_no_acl(errno))
		return error_errno(err, errno, "cannot read the ACL of %s", path);
	return 0;
}

bool rights_are_inherited_in(const char *path)
{
	return getxattr(path, DEFAULT_ACL, NULL, 0) > 0;
}

bool rights_group_writes(const struct rights *rights)
{
	const struct party *group = find_party(rights, true, rights->group);

	return group && group->writes;
}

bool rights_need_acl(const struct rights *rights)
{
	for (size_t i = 0; i < rights->count; i++) {
		const struct party *party = &rights->parties[i];

		if (party->id == (party->is_group ? rights->group : rights->owner))
			continue;
		/* A user's own entry overrules those of their groups. */
		if (party->writes || (!party->is_group && rights_group_writes(rights)))
			return true;
	}
	return false;
}

/* Whether somebody whom the ACL does not name might enter without the right to write. */
static bool admits_readers(const struct rights *rights)
{
	for (size_t i = 0; i < rights->count; i++)
		if (rights->parties[i].is_group && rights->parties[i].enters && !rights->parties[i].writes)
			return true;
	return rights->others_enter;
}

static bool may_enter_only(const struct rights *rights, const struct party *party)
{
	const struct party *same = find_party(rights, party->is_group, party->id);

	if (same && (same->enters || !same->is_group))
		return same->enters && !same->writes;
	if (!party->is_group)
		return party->id && party->id != rights->owner && admits_readers(rights);
	return admits_readers(rights);
}

static bool writes_as_a_member(const struct rights *rights, uid_t uid)
{
	const struct passwd *user = getpwuid(uid);
	gid_t groups[1024];
	int count = COUNT_OF(groups);

	if (!user)
		return false;
	if (getgrouplist(user->pw_name, user->pw_gid, groups, &count) < 0)
		return true;
	while (count--) {
		const struct party *group = find_party(rights, true, groups[count]);

		if (group && group->writes)
			return true;
	}
	return false;
}

const struct party *rights_find_intruder(const struct rights *part, const struct rights *parent)
{
	for (size_t i = 0; i < part->count; i++) {
		const struct party *party = &part->parties[i];

		/* Whoever owns it may have made it as the member of a group. */
		if (party->writes && (party->is_group || party->id != part->owner) && may_enter_only(parent, party))
			return party;
	}
	/* A user whom the parent singles out gets in through a group, unless the part does the same. */
	for (size_t i = 0; i < parent->count; i++) {
		const struct party *party = &parent->parties[i];

		if (!party->is_group && party->enters && !party->writes && !find_party(part, false, party->id) &&
		    writes_as_a_member(part, party->id))
			return party;
	}
	return NULL;
}

const struct party *rights_find_excluded(const struct rights *part, const struct rights *parent)
{
	for (size_t i = 0; i < parent->count; i++) {
		const struct party *party = &parent->parties[i], *same = find_party(part, party->is_group, party->id);

		if (party->writes && !(same && same->writes) && (party->is_group || party->id != part->owner))
			return party;
	}
	return NULL;
}

struct short_text rights_name(const struct party *party)
{
	const struct group *group = party->is_group ? getgrgid(party->id) : NULL;
	const struct passwd *user = party->is_group ? NULL : getpwuid(party->id);
	const char *kind = party->is_group ? "group" : "user";
	struct short_text name;

	if (group || user)
		text_format(name.text, sizeof name.text, "%s %s", kind, group ? group->gr_name : user->pw_name);
	else
		text_format(name.text, sizeof name.text, "%s %u", kind, (unsigned)party->id);
	return name;
}

struct posix_acl {
	uint8_t data[POSIX_MOST_SIZE];
	size_t size;
};

static void put_entry(struct posix_acl *acl, uint32_t tag, uint32_t permissions, uint32_t id)
{
	put_le32(acl->data + acl->size, tag | permissions << 16);
	put_le32(acl->data + acl->size + 4, id);
	acl->size += POSIX_ENTRY_SIZE;
}

/* The parent's owning group is named like any other, since a part's own group is whichever its maker could give it. */
int rights_set_acl(int fd, bool directory, const struct rights *rights, enum audience audience)
{
	const uint32_t reading = directory ? R_OK | X_OK : R_OK, writing = directory ? reading | W_OK : reading;
	const uint32_t others = audience == AUDIENCE_ALL ? reading : 0, nobody = UINT32_MAX;
	const uint32_t readers = audience == AUDIENCE_NOBODY ? 0 : reading;
	const struct party *party = rights->parties, *end = party + rights->count;
	struct posix_acl acl = { .size = POSIX_HEAD_SIZE };

	put_le32(acl.data, POSIX_VERSION);
	put_entry(&acl, TAG_OWNER, reading | W_OK, nobody);
	for (; party < end && !party->is_group; party++)
		put_entry(&acl, TAG_USER, party->writes ? writing : party->reads ? readers : others, party->id);
	put_entry(&acl, TAG_OWNING_GROUP, others, nobody);
	for (; party < end; party++)
		if (party->writes || (party->reads && readers))
			put_entry(&acl, TAG_GROUP, party->writes ? writing : readers, party->id);
	put_entry(&acl, TAG_MASK, writing, nobody);
	put_entry(&acl, TAG_OTHERS, others, nobody);
	/* By the default ACL, what a program that knows only modes adds here has the same writers. */
	if (directory && fsetxattr(fd, DEFAULT_ACL, acl.data, acl.size, 0) < 0)
		return -1;
	return fsetxattr(fd, ACCESS_ACL, acl.data, acl.size, 0);
}

int rights_remove_acl(int fd)
{
	if (fremovexattr(fd, DEFAULT_ACL) < 0 && !means_no_acl(errno))
		return -1;
	return fremovexattr(fd, ACCESS_ACL) < 0 && !means_no_acl(errno) ? -1 : 0;
}
