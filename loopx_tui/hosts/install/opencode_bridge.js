// The LoopX goal bridge: after `/loopx`, it starts another turn whenever the kernel says run.
// It decides nothing. Each event goes to `loopx hook opencode`, which answers as for other hosts.
import { execFile } from "node:child_process"

const LOOPX = "loopx"

export const LoopxGoalBridge = async ({ client, directory }) => {
  const timers = new Map() // conversations that wait for work
  const ours = new Set() // conversations whose next message is a turn, not the user's
  const failed = new Set() // conversations that the user interrupted, or whose model failed

  // Resolves to null on any error, which means "do not run".
  const ask = (id, event, fields) =>
    new Promise((resolve) => {
      const options = { cwd: directory, timeout: 20_000 }
      const hook = execFile(LOOPX, ["hook", "opencode"], options, (error, reply) => {
        try {
          resolve(error ? null : JSON.parse(reply || "{}"))
        } catch {
          resolve(null)
        }
      })
      hook.stdin.on("error", () => {})
      hook.stdin.end(
        JSON.stringify({ hook_event_name: event, session_id: id, cwd: directory, ...fields }),
      )
    })

  const stopWaiting = (id) => {
    clearTimeout(timers.get(id))
    timers.delete(id)
  }

  const carryOn = async (id, event) => {
    const timer = timers.get(id)
    const reply = await ask(id, event)
    if (timers.get(id) !== timer) return // the user spoke meanwhile
    stopWaiting(id)
    if (reply?.decision === "block") {
      ours.add(id)
      const parts = [{ type: "text", text: reply.reason }]
      await client.session.promptAsync({ path: { id }, body: { parts } })
    } else {
      wait(id, reply)
    }
  }

  const wait = (id, reply) => {
    if (!reply?.wait_seconds) return
    const wake = () => carryOn(id, "Wake").catch(() => {})
    timers.set(id, setTimeout(wake, reply.wait_seconds * 1000))
    timers.get(id).unref()
  }

  return {
    "shell.env": async ({ sessionID }, { env }) => {
      if (sessionID) env.OPENCODE_SESSION_ID = sessionID
    },

    "command.execute.before": async ({ command, sessionID, arguments: task }, { parts }) => {
      if (command !== "loopx") return
      stopWaiting(sessionID)
      const reply = await ask(sessionID, "UserPromptSubmit", { prompt: `/loopx ${task}` })
      if (!reply) throw new Error("LoopX did not answer. Run `loopx doctor`.")
      if (reply.decision === "block") {
        wait(sessionID, reply)
        throw new Error(reply.reason)
      }
      ours.add(sessionID)
      const brief = reply.hookSpecificOutput?.additionalContext
      if (brief) parts.push({ type: "text", text: brief })
    },

    "chat.message": async ({ sessionID }) => {
      failed.delete(sessionID)
      if (ours.delete(sessionID)) return
      stopWaiting(sessionID)
      await ask(sessionID, "UserPromptSubmit", { prompt: "" })
    },

    "experimental.session.compacting": async ({ sessionID }, { context }) => {
      const reply = await ask(sessionID, "SessionStart", { source: "compact" })
      const objective = reply?.hookSpecificOutput?.additionalContext
      if (objective) context.push(objective)
    },

    event: async ({ event: { type, properties } }) => {
      if (type === "session.error") failed.add(properties.sessionID)
      if (type === "session.deleted") stopWaiting(properties.info.id)
      if (type === "session.idle" && !failed.has(properties.sessionID)) {
        await carryOn(properties.sessionID, "Stop")
      }
    },
  }
}
