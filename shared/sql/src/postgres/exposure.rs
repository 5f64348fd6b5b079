//! Keeps the tables from a database's web users.
//!
//! Supabase serves `public` over HTTP as the roles `anon` and `authenticated`, and grants them every
//! new table. Only row level security stops them. Turning it on would also hide every row from the
//! user's own reporting roles, so a policy leaves all other roles to their grants.

/// Selects those of our tables that have the constraint `$1` and are open to an `anon` role.
pub(super) const LIST_EXPOSED: &str = "
    SELECT object.relname::text
    FROM pg_class AS object
    JOIN pg_namespace AS place ON place.oid = object.relnamespace
    JOIN pg_constraint AS mark ON mark.conrelid = object.oid AND mark.conname = $1
    WHERE place.nspname = current_schema() AND NOT object.relrowsecurity
      AND EXISTS (SELECT FROM pg_roles WHERE rolname = 'anon')";

pub(super) fn protect(table: &str) -> String {
    format!(
        r#"ALTER TABLE "{table}" ENABLE ROW LEVEL SECURITY;
        DROP POLICY IF EXISTS all_but_web_users ON "{table}";
        CREATE POLICY all_but_web_users ON "{table}" USING (NOT EXISTS (
            SELECT FROM pg_catalog.pg_roles
            WHERE rolname IN ('anon', 'authenticated') AND pg_catalog.pg_has_role(oid, 'USAGE')
        ));"#
    )
}
