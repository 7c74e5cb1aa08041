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

/** Moves the token out of the address, where it would end up in bookmarks and screenshots. */
export function takeToken() {
  const token = /^#token=(.+)$/.exec(location.hash)?.[1];
  if (token) {
    sessionStorage.setItem(TOKEN, token);
    history.replaceState(null, "", location.pathname);
  }
  return sessionStorage.getItem(TOKEN) !== null;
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
    message: `the server does not answer (${String(thrown)})`,
    remedy: "start `usdtune serve` again, and open the address that it prints",
  };
}

/** With a body, it is a POST. @param {string} path @param {object} [body] @returns {Promise<any>} */
export async function request(path, body) {
  const response = await fetch(path, {
    method: body ? "POST" : "GET",
    headers: { authorization: `Bearer ${sessionStorage.getItem(TOKEN)}` },
    body: body && JSON.stringify(body),
  });
  const answer = await response.json();
  if (!response.ok) throw new Refused(answer.error);
  return answer;
}

/** @param {{ask: string, [name: string]: unknown}} question */
export const ask = (question) => request("/page/ask", question);

/** @param {{kind: string, [name: string]: unknown}} submission @returns {Promise<Job>} */
export const submit = (submission) => request("/api/v1/jobs", submission);

/** @param {Job} job */
export const hasEnded = (job) => job.state !== "queued" && job.state !== "running";

export const pause = () => new Promise((resolve) => setTimeout(resolve, 150));

/** Does a job and gives its result. @param {{kind: string, [name: string]: unknown}} submission */
export async function carryOut(submission) {
  let job = await submit(submission);
  while (!hasEnded(job)) {
    await pause();
    job = await request(`/api/v1/jobs/${job.id}`);
  }
  if (job.error) throw new Refused(job.error);
  return request(`/api/v1/jobs/${job.id}/result`);
}
