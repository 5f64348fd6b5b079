//! The same directory and backup as in `format_2`, from the first release with a list of removals.

use serde_json::{Value, json};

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

#[test]
fn a_backup_keeps_its_groups_reports_mail_server_and_accounts_settings() {
    let (sandbox, backup) = (Sandbox::new(), "tests/frozen/format-3/groups/backup.zip");
    let printed = sandbox.run(&format!("restore {}", checkout().join(backup).display()));
    // Its key for a group is read, and then revoked, since nothing says that it still stands.
    assert_has(&printed, "since the backup: region.");
    let members = |row: &Value, names: &[&str]| {
        Value::from_iter(names.iter().map(|it| row.pointer(it).cloned()))
    };
    assert_eq!(
        members(
            &sandbox.rows("destination list")[0],
            &["/filter/locations", "/digest", "/max_rating", "/report"]
        ),
        json!([
            ["tag:West", "folder:Salem%2C OR", "code:A1", "7001"],
            "Mon 08:00 Europe/Paris",
            3,
            "monthly"
        ])
    );
    assert_eq!(
        members(
            &sandbox.rows("account list")[1],
            &["/time_zone", "/alert_max_rating"]
        ),
        json!(["Asia/Tokyo", 3])
    );
    // This would be refused if the mail server were lost.
    sandbox.run("destination add sam --type email --to sam@example.com");
}
