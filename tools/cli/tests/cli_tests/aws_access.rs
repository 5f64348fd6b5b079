//! How the command line reaches AWS: its credentials, its proxy and its certificates.

use std::fs;

use crate::receiver::Receiver;
use crate::support::*;

const LOOK_UP: &str = "listings-mirror status --stack prod";

fn sandbox_with(variables: &[(&'static str, &str)]) -> Sandbox {
    let mut sandbox = Sandbox::new();
    let always = [("AWS_REGION", "us-east-1"), ("AWS_MAX_ATTEMPTS", "1")];
    let all = always.iter().chain(variables);
    sandbox
        .env
        .extend(all.map(|(name, value)| (*name, (*value).to_owned())));
    sandbox
}

#[test]
fn a_profile_from_aws_login_gets_its_credentials_from_the_aws_cli() {
    let aws = Receiver::start();
    let sandbox = sandbox_with(&[("AWS_ENDPOINT_URL", &aws.url), ("AWS_PROFILE", "work")]);
    let credentials = r#"{"Version":1,"AccessKeyId":"FROMLOGIN","SecretAccessKey":"s"}"#;
    let stand_in = format!(
        "#!/bin/sh\n[ \"$AWS_PROFILE $*\" = 'work configure export-credentials --format process' ] && echo '{credentials}'\n"
    );
    fs::write(sandbox.path("aws"), stand_in).unwrap();
    let profile = "[profile work]\nlogin_session = arn:aws:iam::000000000000:user/sam";
    sandbox.script(&format!(
        "chmod +x aws; mkdir .aws; echo '{profile}' > .aws/config"
    ));

    sandbox.refused(&format!("PATH=\"$HOME:$PATH\" {LOOK_UP}"));
    let (headers, _) = &aws.await_taken(1)[0];
    assert_has(
        headers["authorization"].to_str().unwrap(),
        "Credential=FROMLOGIN/",
    );
}

#[test]
fn calls_go_through_the_proxy_unless_it_is_ruled_out() {
    let (aws, proxy) = (Receiver::start(), Receiver::start());
    let sandbox = sandbox_with(&[
        ("AWS_ENDPOINT_URL", &aws.url),
        ("AWS_ACCESS_KEY_ID", "local"),
        ("AWS_SECRET_ACCESS_KEY", "local"),
        ("HTTP_PROXY", proxy.url.rsplit_once('/').unwrap().0),
    ]);
    let calls = || [&aws, &proxy].map(|it| it.taken.lock().unwrap().len());
    sandbox.refused(LOOK_UP);
    assert_eq!(calls(), [0, 1]);
    sandbox.refused(&format!("NO_PROXY=127.0.0.1 {LOOK_UP}"));
    assert_eq!(calls(), [1, 1]);

    let refusal = sandbox.refused(&format!("AWS_CA_BUNDLE=absent.pem {LOOK_UP}"));
    assert_has(&refusal, "correct or unset AWS_CA_BUNDLE");
}
