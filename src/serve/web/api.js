// Requests to the server, and the shapes of its answers.

/**
 * @typedef {object} Finding
 * @property {string} code
 * @property {"error" | "warning" | "note"} severity
 * @property {string} message
 * @property {string} [file]
 * @property {number} [line]
 * @property {string} [prim]
 * @property {string} [remedy]
 *
 * @typedef {object} Job
 * @property {string} id
 * @property {string} kind
 * @property {"queued" | "running" | "done" | "failed" | "cancelled"} state
 * @property {string} submitted_at
 * @property {boolean | null} ok
 * @property {Finding | null} error
 * @property {string | null} out
 * @property {string} [report_url]
 *
 * @typedef {{joints: string[], finishing: boolean, of_efforts: boolean, rmse: number}} Step
 * @typedef {{phase: string | null, done: number, steps: Step[]}} Progress
 */

const TOKEN = "usdtune token";

/** @param {string} address The one that the server printed. */
export function keepToken(address) {
  const token = /#token=(.+)$/.exec(address.trim())?.[1];
  if (token) sessionStorage.setItem(TOKEN, token);
  return Boolean(token);
}

/** Moves the token out of the address, where it would end up in bookmarks and screenshots. */
export function takeToken() {
  if (keepToken(location.hash)) history.replaceState(null, "", location.pathname);
}

/** How the last request went. `locked`: the server does not take the page's token. */
export const connection = {
  state: /** @type {"up" | "down" | "locked"} */ ("up"),
  changed: () => {},
};

/** @param {"up" | "down" | "locked"} state */
function connectionIs(state) {
  if (connection.state === state) return;
  connection.state = state;
  connection.changed();
}

class Refused extends Error {
  /** @param {Finding} finding */
  constructor(finding) {
    super(finding.message);
    this.finding = finding;
  }
}

/** @param {unknown} thrown @returns {Finding} */
export function findingOf(thrown) {
  if (thrown instanceof Refused) return thrown.finding;
  return {
    code: "unreachable",
    severity: "error",
    message: "the server did not answer",
    remedy: "check that `usdtune serve` is still running, and try again",
  };
}

/** With a body, it is a POST. @param {string} path @param {object} [body] @returns {Promise<any>} */
export async function request(path, body) {
  const token = sessionStorage.getItem(TOKEN);
  const response =
    token === null
      ? undefined
      : await fetch(path, {
          method: body ? "POST" : "GET",
          headers: { authorization: `Bearer ${token}` },
          body: body && JSON.stringify(body),
        });
  if (!response || response.status === 401) {
    connectionIs("locked");
    // The page reloads when it gets a token, so nothing need follow.
    return new Promise(() => {});
  }
  const answer = await response.json();
  connectionIs("up");
  if (!response.ok) throw new Refused(answer.error);
  return answer;
}

/**
 * For a request that does no harm when it is repeated: tries until the server answers.
 * @param {string} path @param {object} [body] @returns {Promise<any>}
 */
export async function insist(path, body) {
  for (;;) {
    try {
      return await request(path, body);
    } catch (thrown) {
      if (thrown instanceof Refused) throw thrown;
      connectionIs("down");
      await pause(1000);
    }
  }
}

/** @param {{ask: string, [name: string]: unknown}} question */
export const ask = (question) => insist("/page/ask", question);

/** @param {{kind: string, [name: string]: unknown}} submission @returns {Promise<Job>} */
export const submit = (submission) => request("/api/v1/jobs", submission);

/** @param {Job} job */
export const hasEnded = (job) => job.state !== "queued" && job.state !== "running";

export const pause = (milliseconds = 150) =>
  new Promise((resolve) => setTimeout(resolve, milliseconds));

/** Does a job and gives its result. @param {{kind: string, [name: string]: unknown}} submission */
export async function carryOut(submission) {
  let job = await submit(submission);
  while (!hasEnded(job)) {
    await pause();
    job = await insist(`/api/v1/jobs/${job.id}`);
  }
  if (job.error) throw new Refused(job.error);
  return insist(`/api/v1/jobs/${job.id}/result`);
}
