//! What paths name, at the edges.

use super::guest::*;

const TREE: [&str; 7] = [
    "dangling -> missing",
    "file = text",
    "inner/",
    "inner/deep = deep",
    "loop -> loop",
    "to-file -> file",
    "to-inner -> inner",
];

#[test]
fn opening_fails_as_in_posix() {
    let (folder, long) = (folder(&TREE), "a/".repeat(3000));
    let mut guest = Guest::within(&folder);
    for (lookup, path, how, rights, errno) in [
        (FOLLOW, "", 0, READ, ENOENT),
        (FOLLOW, "missing", 0, READ, ENOENT),
        (FOLLOW, "missing/new", CREAT, WRITE, ENOENT),
        (FOLLOW, "dangling", 0, READ, ENOENT),
        (FOLLOW, "file", CREAT | EXCL, WRITE, EEXIST),
        (FOLLOW, "dangling", CREAT | EXCL, WRITE, EEXIST),
        (FOLLOW, "file", DIRECTORY, READ, ENOTDIR),
        (FOLLOW, "to-file", DIRECTORY, READ, ENOTDIR),
        (FOLLOW, "", DIRECTORY, READ, ENOENT),
        (FOLLOW, "file/", 0, READ, ENOTDIR),
        (FOLLOW, "file/..", 0, READ, ENOTDIR),
        (FOLLOW, "new/", CREAT, WRITE, EISDIR),
        (FOLLOW, "inner", 0, WRITE, EISDIR),
        (FOLLOW, "inner", DIRECTORY, READ | WRITE, EISDIR),
        (FOLLOW, "new", CREAT | DIRECTORY, READ, EINVAL),
        (FOLLOW, "file", 16, READ, EINVAL),
        (FOLLOW, "file\0", 0, READ, EINVAL),
        (FOLLOW, &long, 0, READ, ENAMETOOLONG),
        (FOLLOW, "loop", 0, READ, ELOOP),
        (NOFOLLOW, "loop/file", 0, READ, ELOOP),
        (NOFOLLOW, "to-file", TRUNC, WRITE, ELOOP),
        (NOFOLLOW, "dangling", CREAT, WRITE, ELOOP),
        (NOFOLLOW, "to-inner", DIRECTORY, READ, ENOTDIR),
    ] {
        let outcome = call!(guest.path_open(ROOT, lookup, path, how, rights, 0, 0, OUT));
        assert_eq!(outcome, Err(errno), "{path:?} with {how}");
    }
    assert_eq!(entries(&folder), TREE);
}

#[test]
fn a_path_may_wander_within_its_folder() {
    let mut guest = Guest::within(&folder(&TREE));
    let fd = call!(guest.path_open(ROOT, NOFOLLOW, "./to-inner//../inner/./deep", 0, READ, 0, 0, OUT));
    assert_eq!(guest.read(fd.unwrap(), 9).unwrap(), "deep");
    let inner = guest.open("to-inner", DIRECTORY, READ).unwrap();
    assert_eq!(guest.status_of(inner), guest.status(NOFOLLOW, "inner"));
    guest.open("dangling", CREAT, READ).unwrap();
    assert_eq!(guest.status(NOFOLLOW, "missing").unwrap().file_type, FILE_TYPE);
}

#[test]
fn a_trailing_slash_asks_for_a_folder() {
    let folder = folder(&TREE);
    let mut guest = Guest::within(&folder);
    assert_eq!(guest.status(NOFOLLOW, "file/"), Err(ENOTDIR));
    assert_eq!(guest.status(NOFOLLOW, "file/."), Err(ENOTDIR));
    assert_eq!(guest.status(NOFOLLOW, "to-inner/").unwrap().file_type, FOLDER_TYPE);
    assert_eq!(call!(guest.path_filestat_set_times(ROOT, FOLLOW, "file/", 0, 0, 1)), Err(ENOTDIR));
    assert_eq!(call!(guest.path_unlink_file(ROOT, "file/")), Err(ENOTDIR));
    assert_eq!(call!(guest.path_unlink_file(ROOT, "inner/")), Err(EISDIR));
    assert_eq!(call!(guest.path_remove_directory(ROOT, "file/")), Err(ENOTDIR));
    assert_eq!(call!(guest.path_remove_directory(ROOT, "to-inner/")), Err(ENOTDIR));
    assert_eq!(call!(guest.path_rename(ROOT, "file/", ROOT, "new")), Err(ENOTDIR));
    assert_eq!(call!(guest.path_rename(ROOT, "file", ROOT, "new/")), Err(ENOTDIR));
    assert_eq!(call!(guest.path_link(ROOT, NOFOLLOW, "file/", ROOT, "new")), Err(ENOTDIR));
    assert_eq!(call!(guest.path_link(ROOT, NOFOLLOW, "file", ROOT, "new/")), Err(ENOENT));
    assert_eq!(call!(guest.path_symlink("file", ROOT, "new/")), Err(ENOENT));
    assert_eq!(call!(guest.path_symlink("file", ROOT, "inner/")), Err(EEXIST));
    call!(guest.path_create_directory(ROOT, "new//")).unwrap();
    call!(guest.path_rename(ROOT, "new/", ROOT, "newer/")).unwrap();
    call!(guest.path_remove_directory(ROOT, "newer//")).unwrap();
    assert_eq!(entries(&folder), TREE);
}

#[test]
fn entries_are_moved_and_removed() {
    let folder = folder(&["empty/", "file = text", "full/", "full/old = old", "link -> full"]);
    let mut guest = Guest::within(&folder);
    assert_eq!(call!(guest.path_create_directory(ROOT, "file")), Err(EEXIST));
    assert_eq!(call!(guest.path_remove_directory(ROOT, "full")), Err(ENOTEMPTY));
    assert_eq!(call!(guest.path_remove_directory(ROOT, ".")), Err(EINVAL));
    assert_eq!(call!(guest.path_unlink_file(ROOT, "empty")), Err(EISDIR));
    assert_eq!(call!(guest.path_rename(ROOT, "empty", ROOT, "full")), Err(ENOTEMPTY));
    assert_eq!(call!(guest.path_rename(ROOT, "empty", ROOT, "file")), Err(ENOTDIR));
    assert_eq!(call!(guest.path_rename(ROOT, "file", ROOT, "empty")), Err(EISDIR));
    assert_eq!(call!(guest.path_rename(ROOT, "full", ROOT, "full/within")), Err(EINVAL));
    let full = guest.open("full", DIRECTORY, 0).unwrap();
    call!(guest.path_unlink_file(ROOT, "link")).unwrap();
    call!(guest.path_rename(ROOT, "full", ROOT, "empty")).unwrap();
    call!(guest.path_rename(ROOT, "file", full, "old")).unwrap();
    assert_eq!(entries(&folder), ["empty/", "empty/old = text"]);
}

#[test]
fn links_are_made_and_read() {
    let folder = folder(&["file = text", "inner/"]);
    let mut guest = Guest::within(&folder);
    call!(guest.path_symlink("../file", ROOT, "inner/link")).unwrap();
    call!(guest.path_link(ROOT, FOLLOW, "inner/link", ROOT, "followed")).unwrap();
    call!(guest.path_link(ROOT, NOFOLLOW, "inner/link", ROOT, "inner/twin")).unwrap();
    assert_eq!(guest.status(NOFOLLOW, "file").unwrap().links, 2);
    assert_eq!(call!(guest.path_link(ROOT, NOFOLLOW, "inner", ROOT, "new")), Err(EPERM));
    assert_eq!(call!(guest.path_link(ROOT, NOFOLLOW, "file", ROOT, "followed")), Err(EEXIST));
    assert_eq!(call!(guest.path_readlink(ROOT, "file", BUFFER, 9, OUT)), Err(EINVAL));
    assert_eq!(call!(guest.path_readlink(ROOT, "inner/link", BUFFER, 4, OUT)), Ok(4));
    assert_eq!(guest.text(BUFFER, 5), "../f\0");
    let expected =
        ["file = text", "followed = text", "inner/", "inner/link -> ../file", "inner/twin -> ../file"];
    assert_eq!(entries(&folder), expected);
}
