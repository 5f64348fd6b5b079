//! The same directory and backup as in `format_2`, from the first release with a list of removals.

use crate::format_2::{assert_removals_stand, unpacked};
use crate::support::*;

#[test]
fn either_copy_of_its_list_keeps_a_restore_from_bringing_anything_back() {
    for lost in ["mirror/tables.sqlite", "mirror/removed"] {
        let sandbox = unpacked("format-3/removals");
        sandbox.script(&format!("rm -r {lost}"));
        let printed = sandbox.run("restore backup.zip");
        assert_has(&printed, "Left out the backup's account cafe");
        assert!(!printed.contains("repeat any"), "{printed}");
        assert_removals_stand(&sandbox);
        sandbox.run("backup backup.zip");
        sandbox.run("export --to sqlite:copy.sqlite");
    }
}

#[test]
fn its_mail_says_what_it_is_about() {
    let sandbox = unpacked("format-3/removals");
    sandbox.script("sed -i 's/Yqjxz Vwfkp/Someone/; s/Erased later/Reworded/' mirror/outbox/*");
    sandbox.run(&format!("erase review {} --yes", review_id(4)));
    let [mail] = &sandbox.outbox()[..] else {
        panic!("one of the two is left");
    };
    assert_has(mail, "Kept.");
}
