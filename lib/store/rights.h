/* store/rights.h: who can write a directory, by its mode and its ACL, and how a store's parts get the same writers.
 *
 * A new store that is shared by an ACL lets in nobody but its writers, and is not setgid. In one that is shared with a
 * group, a default ACL is kept if it only adds readers.
 */
#pragma once
#include "util/fs.h"
#include "util/text.h"

enum {
	RIGHTS_MOST_PARTIES = 256
};

/* A user or a group, with the mask applied. */
struct party {
	uint32_t id;
	bool is_group;
	bool writes, reads, enters;
};

enum acl_kind {
	ACL_KIND_NONE,
	ACL_KIND_POSIX,
	ACL_KIND_NFS4,	    /* names others who write, or denies: we can read its owning group's part, and make none */
	ACL_KIND_UNREADABLE /* so nobody but the owner is known to write */
};

struct rights {
	enum acl_kind acl;
	uid_t owner;
	gid_t group;
	bool others_enter;
	size_t count;
	struct party parties[RIGHTS_MOST_PARTIES]; /* users and then groups, by id; the owning group among them */
};

/* Reads the ACL of the open directory `fd`, or of `path` if that is -1. Fails only with the file system. */
int rights_read(struct rights *rights, int fd, const char *path, const struct stat *status, struct error *err);

/* Whether the directory has a default ACL. */
bool rights_are_inherited_in(const char *path);

/* The rights that a mode gives by itself. */
void rights_of_mode(struct rights *rights, const struct stat *status);

/* Narrows those to what the value of an attribute system.nfs4_acl allows. */
void rights_take_nfs4(struct rights *rights, struct bytes acl);

bool rights_group_writes(const struct rights *rights);

/* Whether the owning group alone does not say who writes. */
bool rights_need_acl(const struct rights *rights);

/* The first who can write `part` and may reach it through `parent`, which they cannot write; else NULL. */
const struct party *rights_find_intruder(const struct rights *part, const struct rights *parent);

/* The first who can write `parent` and not `part`; else NULL. */
const struct party *rights_find_excluded(const struct rights *part, const struct rights *parent);

/* "group p42", "user alice". */
struct short_text rights_name(const struct party *party);

/* Who may read a part of a store besides those who write. */
enum audience {
	AUDIENCE_NOBODY,
	AUDIENCE_READERS, /* of `rights` */
	AUDIENCE_ALL
};

/* Gives a directory or a file an ACL with those writers, who may only read a file. It fails with errno set. */
int rights_set_acl(int fd, bool directory, const struct rights *rights, enum audience audience);

/* Takes away the ACLs that a directory has inherited. It fails with errno set. */
int rights_remove_acl(int fd);
