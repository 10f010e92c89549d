const { fail, input, sublet, write } = require("./runner");

const option = (name) => (input(name) ? [`--${name}=${input(name)}`] : []);

function up() {
  const vars = input("vars").split(/\r?\n/).map((line) => line.trim()).filter(Boolean);
  const manifest = [...option("file"), ...option("name"), ...option("ttl"), ...vars.map((line) => `--var=${line}`)];
  const checked = sublet(["validate", ...manifest]);
  if (checked.code !== 0) return checked.code;

  // validate prints a manifest, in which a literal ${ is escaped.
  const name = JSON.parse(checked.stdout).name?.replaceAll("$${", "${");
  // Saved before anything is created, so that a cancelled job still knows what to end.
  if (name && input("teardown") === "true") write("GITHUB_STATE", "lease", name);

  const result = sublet(["up", "--json", ...option("timeout"), ...manifest]);
  if (result.code !== 0) return result.code;
  const { outputs } = JSON.parse(result.stdout);
  for (const [key, value] of Object.entries({ ...outputs, name, outputs })) {
    write("GITHUB_OUTPUT", key, typeof value === "string" ? value : JSON.stringify(value));
  }
  return 0;
}

function down() {
  if (!input("name")) fail("command: down needs the input name.");
  return sublet(["down", ...option("timeout"), "--", input("name")]).code;
}

if (!["true", "false"].includes(input("teardown"))) fail("The input teardown is true or false.");
if (!["up", "down"].includes(input("command"))) fail("The input command is up or down.");
process.exit(input("command") === "up" ? up() : down());
