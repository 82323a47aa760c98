//! `rayward submit` and `rayward logs` on real Ray.

use rayward_testkit::*;

use crate::user::{rayward, write};

const DRIVER: &str = r#"
import os, sys, time
from lib.words import GREETING

print(GREETING, sys.argv[1], flush=True)
while not os.path.exists("/shared/go"):
    time.sleep(0.2)
print("the last line")
sys.exit(7)
"#;

#[test]
fn submit_uploads_a_folder_streams_the_log_and_exits_with_the_drivers_code() {
    let t = Test::end_to_end();
    let script = Script::new(&t);
    write(&t, "app/main.py", DRIVER);
    write(&t, "app/lib/words.py", "GREETING = 'grüß dich'");
    write(&t, "job.json", script.mount(job("demo").token_auth().clean_up_after(3600)).json());
    let job = t.resource(Kind::RAY_JOB, "demo");

    let submit = rayward(&t, "submit -f job.json --working-dir app -- python main.py $HOME;");
    submit.wait_for("grüß dich $HOME;\n");
    job.wait_running();
    script.write("go", "");

    let log = submit.exits_with(7).stdout();
    assert!(log.ends_with("grüß dich $HOME;\nthe last line\n"), "{log}");
    assert_eq!(rayward(&t, "logs demo").exits_with(0).stdout(), log);
    job.set("/spec/ttlSecondsAfterFinished", 0);
    t.wait_for_no_ray_pods();
    let kept = rayward(&t, "logs demo").exits_with(0);
    assert!(kept.stdout().ends_with("grüß dich $HOME;\nthe last line\n") && kept.stderr().contains("as kept"));
}
